package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"time"

	"github.com/wsync-dev/wsync/internal/workspaces/tunnel"
)

// These bound the wait for word that a cluster is offline. kubectl tries twice.
const (
	// redialTime lets an agent find a replica that has just started.
	redialTime = 2 * time.Second
	pingTime   = 4 * time.Second
)

// courier takes a call to the agent that has the pod.
type courier struct {
	directory *directory
	location
	record func(target string, refusal error)
}

func (c courier) RoundTrip(request *http.Request) (*http.Response, error) {
	target, reply, err := c.deliver(request)
	c.record(target, err)
	return reply, err
}

func (c courier) deliver(request *http.Request) (target string, _ *http.Response, err error) {
	ctx, cancel := context.WithTimeout(request.Context(), redialTime)
	defer cancel()
	agents := c.directory.await(ctx, c.logicalCluster, c.target)
	// One cluster's trouble is the answer only if no other has the pod.
	var notHere, trouble error
	for agent := range answering(agents) {
		reply, err := agent.RoundTrip(request)
		switch {
		case c.target == "" && errors.Is(err, tunnel.ErrBusy):
			trouble = err
			continue
		case err != nil:
		case c.target == "" && (reply.StatusCode == http.StatusTooManyRequests || reply.StatusCode == http.StatusServiceUnavailable):
			trouble = tunnel.ReadError(reply)
			continue
		case reply.StatusCode == tunnel.NotHere:
			notHere = fmt.Errorf("target %q: %w", agent.target, tunnel.ReadError(reply))
			continue
		case reply.StatusCode >= http.StatusBadRequest:
			return agent.target, nil, tunnel.ReadError(reply)
		default:
			if err = tunnel.StripReply(reply); err == nil {
				return agent.target, reply, nil
			}
			_ = reply.Body.Close()
		}
		return agent.target, nil, fmt.Errorf("the tunnel to the cluster of target %q failed: %w", agent.target, err)
	}
	return "", nil, cmp.Or(trouble, c.undelivered(notHere, len(agents) > 0))
}

// undelivered explains that no agent took the call.
func (c courier) undelivered(notHere error, hasTunnel bool) error {
	const advice = "it is offline, or its binding does not name this gateway; see `kubectl describe synctarget`"
	pod, cluster := c.call.Namespace+"/"+c.call.Pod, fmt.Sprintf("the cluster of target %q", c.target)
	if c.target == "" {
		cluster = "the cluster"
	}
	switch {
	case notHere != nil && c.target != "":
		return tunnel.Errorf(http.StatusNotFound, "%v", notHere)
	case notHere != nil:
		return tunnel.Errorf(http.StatusNotFound, "no cluster with a tunnel has pod %s (%v); if another has it, %s", pod, notHere, advice)
	case hasTunnel:
		return fmt.Errorf("cannot reach pod %s: %s does not answer on its tunnel, and may be offline", pod, cluster)
	}
	return fmt.Errorf("cannot reach pod %s: %s has no tunnel to the gateway: %s", pod, cluster, advice)
}

// answering yields the agents that answer a ping in time, the quickest first. A tunnel to
// a cluster that was cut off looks open for a while.
func answering(agents []*agent) iter.Seq[*agent] {
	return func(yield func(*agent) bool) {
		answers := make(chan *agent, len(agents))
		for _, a := range agents {
			giveUp := time.AfterFunc(pingTime, func() { answers <- nil })
			go func() {
				if a.session.Ping() != nil {
					a = nil
				}
				if giveUp.Stop() {
					answers <- a
				}
			}()
		}
		for range agents {
			if a := <-answers; a != nil && !yield(a) {
				return
			}
		}
	}
}
