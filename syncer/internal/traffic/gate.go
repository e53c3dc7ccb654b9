package traffic

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/wsync-dev/wsync/internal/kube"
)

// longestPause keeps one wrong header from stopping a resource for good.
const longestPause = 5 * time.Minute

// errPaused is for a request that was never sent, so that the server is not blamed for silence.
var errPaused = errors.New("it has too many requests, and has asked for a pause (429)")

// Gate is what all requests to one server pass, watches aside.
type Gate struct {
	slots *slots
	// pacer is nil unless bindings share the server.
	pacer *pacer
	// throttled is told the binding of each request that got a 429.
	throttled func(binding string)
	replies   replies

	mu     sync.Mutex
	pauses map[*Queue]time.Time // when each ends
}

// ClusterGate shares limit slots between bindings.
func ClusterGate(limit int, throttled func(binding string)) *Gate {
	return &Gate{slots: newSlots(limit, byBinding), pacer: &pacer{}, throttled: throttled, pauses: map[*Queue]time.Time{}}
}

// WorkspaceGate shares limit slots between the queues of one binding.
func WorkspaceGate(limit int, throttled func(binding string)) *Gate {
	return &Gate{slots: newSlots(limit, byQueue), throttled: throttled, pauses: map[*Queue]time.Time{}}
}

// Wrap puts the gate in front of a transport.
func (g *Gate) Wrap(next http.RoundTripper) http.RoundTripper { return gated{g, next} }

type gated struct {
	*Gate
	next http.RoundTripper
}

func (g gated) RoundTrip(request *http.Request) (*http.Response, error) {
	if kube.IsWatch(request) {
		return g.next.RoundTrip(request)
	}
	caller := callerOf(request.Context())
	done, err := g.pacer.pace(request.Context(), caller)
	if err != nil {
		return nil, err
	}
	defer done()
	slot, err := g.enter(request.Context(), caller)
	if err != nil {
		return nil, err
	}
	defer g.slots.release(slot)
	response, err := g.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusTooManyRequests {
		g.throttled(caller.binding)
		g.pause(caller.queue, response.Header.Get("Retry-After"))
	}
	g.replies.limit(request, response, caller.binding)
	return response, nil
}

// enter waits out any pause without holding a slot, and returns with one.
func (g *Gate) enter(ctx context.Context, c caller) (*waiter, error) {
	for {
		slot, err := g.slots.acquire(ctx, c)
		if err != nil {
			return nil, err
		}
		g.mu.Lock()
		end := g.pauses[c.queue]
		g.mu.Unlock()
		if !time.Now().Before(end) {
			return slot, nil
		}
		g.slots.release(slot)
		select {
		case <-ctx.Done():
			if errors.Is(ctx.Err(), context.DeadlineExceeded) {
				return nil, errPaused
			}
			return nil, ctx.Err()
		case <-time.After(time.Until(end)):
		}
	}
}

// pause holds back all requests of the queue that met a 429; client-go would delay
// only the one. Other queues go on until they meet their own, as the cause may be
// one tenant's or one resource's.
func (g *Gate) pause(queue *Queue, retryAfter string) {
	seconds, err := strconv.ParseUint(retryAfter, 10, 32)
	if err != nil || queue == nil {
		return
	}
	now := time.Now()
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(g.pauses, func(_ *Queue, end time.Time) bool { return end.Before(now) })
	if end := now.Add(min(time.Duration(seconds)*time.Second, longestPause)); end.After(g.pauses[queue]) {
		g.pauses[queue] = end
	}
}
