package traffic

import (
	"context"
	"sync"
	"time"
)

// A server that is short of CPU shares it between all requests in flight, so each that a
// flood adds makes everybody else wait longer. Where bindings share a server, a queue
// therefore has only a few under way. One that takes longer than such a server would
// waits for something else, say a webhook, and stops counting.
const (
	paceWidth = 6
	paceTime  = 100 * time.Millisecond
	// companyTime spans several heartbeats, by which an idle binding shows itself.
	companyTime = 2 * time.Minute
)

// pacer paces the queues of a binding that has company.
type pacer struct {
	mu   sync.Mutex
	last string // the binding of the latest request
	// lastAt is when that came, and otherAt when the latest of any other binding did.
	lastAt, otherAt time.Time
}

func (p *pacer) hasCompany(binding string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if binding != p.last {
		p.last, p.otherAt = binding, p.lastAt
	}
	p.lastAt = time.Now()
	return p.lastAt.Sub(p.otherAt) < companyTime
}

// pace waits for the caller's turn. done must be called when its request has ended.
func (p *pacer) pace(ctx context.Context, c caller) (done func(), err error) {
	if p == nil || c.binding == "" || !p.hasCompany(c.binding) || c.queue == nil {
		return func() {}, nil
	}
	leave, err := c.queue.join(ctx, lineKey{p, c.backlog}, paceWidth)
	if err != nil {
		return nil, err
	}
	slow := time.AfterFunc(paceTime, leave)
	return func() {
		slow.Stop()
		leave()
	}, nil
}
