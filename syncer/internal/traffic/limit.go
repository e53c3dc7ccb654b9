package traffic

import (
	"context"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
)

// Limit gives all clients that are made from config one rate limit, or with a qps
// of zero none. Queues take turns at it, so a flood delays others by one request.
func Limit(config *rest.Config, qps float32, burst int) {
	if config.QPS, config.Burst = 0, 0; qps > 0 {
		config.RateLimiter = &limiter{flowcontrol.NewTokenBucketRateLimiter(qps, burst)}
	}
}

type limiter struct{ flowcontrol.RateLimiter }

func (l *limiter) Wait(ctx context.Context) error {
	if c := callerOf(ctx); c.queue != nil {
		leave, err := c.queue.join(ctx, lineKey{l, c.backlog}, 1)
		if err != nil {
			return err
		}
		defer leave()
	}
	return l.RateLimiter.Wait(ctx)
}
