package traffic

import (
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"
)

func TestQueuesTakeTurnsAtTheRateLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := &rest.Config{}
		Limit(config, 1, 1)
		flood, _ := new(Queue).Contexts(t.Context())
		for range 24 {
			go func() { _ = config.RateLimiter.Wait(flood) }() // most are cut short
		}
		synctest.Wait()
		other, _ := new(Queue).Contexts(t.Context())
		begun := time.Now()
		if err := config.RateLimiter.Wait(other); err != nil || time.Since(begun) != 2*time.Second {
			t.Errorf("waited %s for the turn after the flood's next: %v", time.Since(begun), err)
		}
	})
}
