package reconcile

import (
	"fmt"
	"sync"

	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// Causes notes why a reconciler cannot provide what other keys wait for. The zero value is ready.
type Causes struct {
	byKey sync.Map // a report.Key to an error
	feed  view.Feed
}

// Set notes the cause for a key, or with nil that there is none.
func (c *Causes) Set(key report.Key, cause error) {
	if cause == nil {
		c.byKey.Delete(key)
	} else if _, had := c.byKey.Swap(key, cause); !had {
		c.feed.Publish(key.ClusterNamespace, key.Name)
	}
}

// Waiting returns the problem of a pass that waits for a key, with the cause if there is one.
func (c *Causes) Waiting(r *view.Reader, key report.Key, what string) error {
	r.Subscribe(&c.feed, key.ClusterNamespace, key.Name)
	if cause, has := c.byKey.Load(key); has {
		what = fmt.Sprint(what, ": ", cause)
	}
	return Waiting(what)
}
