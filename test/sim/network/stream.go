package network

import (
	"io"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/wsync-dev/wsync/test/sim/apiserver"
	"github.com/wsync-dev/wsync/test/sim/scheduler"
)

// stream is an open watch, whose events arrive one in each step.
type stream struct {
	connection Connection
	request    apiserver.Request
	subject    string
	events     *apiserver.Watch
	changed    chan struct{}
	endsAt     time.Time
	// unread is the rest of the event that has arrived.
	unread []byte
	// fault is the last that has hit it.
	fault  *activeFault
	closed atomic.Bool
}

func (c Connection) open(r apiserver.Request, events *apiserver.Watch) *stream {
	seconds, _ := strconv.Atoi(r.Query("timeoutSeconds"))
	s := &stream{
		connection: c, request: r, subject: r.URL.Host + " " + r.Resource + " " + r.Query("labelSelector"),
		events: events, changed: make(chan struct{}, 1), endsAt: time.Now().Add(time.Duration(seconds) * time.Second),
	}
	events.Notify = s.wake
	c.network.streams = append(c.network.streams, s)
	return s
}

func (s *stream) wake() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

func (s *stream) hit(fault *activeFault) {
	if s.fault == nil || s.fault.Effect == Late {
		s.fault = fault
		s.wake()
	}
}

func (s *stream) Read(into []byte) (int, error) {
	for len(s.unread) == 0 {
		if err := s.receive(); err != nil {
			return 0, err
		}
	}
	n := copy(into, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

// receive takes one step, in which an event may arrive. The caller has the turn.
func (s *stream) receive() error {
	if s.connection.Killed() {
		return errKilled
	}
	// What was signalled so far shows in the state, which is read next.
	select {
	case <-s.changed:
	default:
	}
	switch done := s.request.Context().Done(); {
	case s.fault != nil && s.fault.Effect == Late:
		select {
		case <-s.fault.ended:
		case <-done:
		}
	case s.fault == nil && !s.events.Ready():
		timeout := time.NewTimer(time.Until(s.endsAt))
		select {
		case <-s.changed:
		case <-timeout.C:
		case <-done:
		}
		timeout.Stop()
	}
	if err := s.connection.await(s.request, scheduler.Event, s.subject); err != nil {
		return err
	}
	if s.fault != nil {
		return s.suffer()
	}
	if !s.events.Ready() && time.Now().Before(s.endsAt) {
		return nil
	}
	if s.unread = s.events.Next(); s.unread == nil {
		return io.EOF
	}
	return nil
}

func (s *stream) suffer() error {
	if s.fault.Effect != Late {
		s.connection.network.failed(s.request)
		return io.ErrUnexpectedEOF
	}
	select {
	case <-s.fault.ended:
		s.fault = nil
	default:
	}
	return nil
}

func (s *stream) Close() error {
	s.closed.Store(true)
	return s.events.Close()
}
