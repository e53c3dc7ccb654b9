package traffic

import (
	"context"
	"sync"
	"time"
)

// A server that is short of CPU shares it between all requests in flight, so each that a
// flood adds makes everybody else wait longer. A queue's live work therefore has only a few
// under way. One that takes longer than such a server would waits for something else, say a
// webhook, and stops counting.
const (
	paceWidth = 6
	paceTime  = 100 * time.Millisecond
)

// pace waits for the caller's turn. done must be called when its request has ended.
func (c caller) pace(ctx context.Context) (done func(), err error) {
	if c.queue == nil || c.backlog {
		return func() {}, nil
	}
	c.queue.once.Do(func() { c.queue.recent = make(chan struct{}, paceWidth) })
	select {
	case c.queue.recent <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	leave := sync.OnceFunc(func() { <-c.queue.recent })
	slow := time.AfterFunc(paceTime, leave)
	return func() {
		slow.Stop()
		leave()
	}, nil
}
