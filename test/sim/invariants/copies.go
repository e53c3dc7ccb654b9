package invariants

import (
	"bytes"
	"net/http"

	"github.com/wsync-dev/wsync/test/faults/check"
	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
	"github.com/wsync-dev/wsync/test/sim/world"
	"github.com/wsync-dev/wsync/test/testbed/audit"
)

// checkCreate finds a request to make a copy that has been there since before the agent started. Its
// precondition refuses it, but the agent has taken a cache that is not filled for one without the copy.
func (c *checker) checkCreate(e audit.Event) {
	if e.Code != http.StatusConflict || !bytes.Contains(e.Request, []byte(`"resourceVersion":"1"`)) {
		return
	}
	if existing := c.East.Admin.Get(world.In(e.Namespace, e.Resource, e.Name)); existing != nil && c.life.copies[existing.UID] != nil {
		c.Failf("the agent tried to make the copy of %s, which was there before it started", originalKey(existing))
	}
}

// checkMassDeletion judges the deletion of a copy whose original went before the end of a long outage. The
// agent has counted earlier, when at least as many such copies were left.
func (c *checker) checkMassDeletion(deleted *object) {
	unwitnessed := func(duplicate *object) bool {
		return duplicate.Live() && c.life.copies[duplicate.UID] != nil && c.life.originals[originalUID(duplicate)] == nil && !check.Finished(duplicate.Unstructured())
	}
	if c.life.impaired || !c.life.afterLongOutage || !unwitnessed(deleted) || deleted.Annotation(history.Release) != "" {
		return
	}
	missing := 1
	for _, atStart := range c.life.copies {
		if now := c.East.Admin.Get(atStart.Key); unwitnessed(now) {
			missing++
		}
	}
	if missing > world.MassDeletionCount && missing*100 > (len(c.life.copies)+c.life.made)*world.MassDeletionPercent {
		c.Failf("the copy of %s was deleted, and not held, though %d originals had gone while the agent was away", originalKey(deleted), missing)
	}
}

// checkHandOver judges a namespace's move to another target, which would start its unfinished runs again.
func (c *checker) checkHandOver(change apiserver.Change) {
	if change.Old.Annotation(history.Home) != c.East.Name || change.New.Annotation(history.Home) == c.East.Name {
		return
	}
	for _, job := range c.East.Admin.List(apiserver.Jobs, c.East.Mapped(change.Old.Name)) {
		if original := c.original(job); original.Live() && !check.Finished(original.Unstructured()) {
			c.Failf("the namespace %s was handed over while %s was under way", change.Old.Name, original.Key)
		}
	}
}
