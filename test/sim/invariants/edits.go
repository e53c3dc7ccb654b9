package invariants

import (
	"bytes"
	"slices"
	"time"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
	"github.com/wsync-dev/wsync/test/sim/world"
	"github.com/wsync-dev/wsync/test/testbed/audit"
)

// This file checks that what a tenant asks of a mirror reaches its source, and nothing more.

// Edited is the label that a tenant sets on mirrors.
const Edited = "edited"

// Size is the path of a PVC's.
var Size = []string{"spec", "resources", "requests", "storage"}

func editable(obj *object) [2]string {
	return [2]string{obj.Label(Edited), fields.String(obj.Content, Size...)}
}

// noteEdit takes any change in the workspace.
func (c *checker) noteEdit(change apiserver.Change) {
	switch {
	case change.By.Name == world.Restorer:
		clear(c.edits)
	case change.Old != nil && change.New != nil && !change.By.IsAgent() && editable(change.Old) != editable(change.New):
		c.edits[change.New.UID] = editable(change.New)
	}
}

// checkEdits is for a time of rest: a mirror and its source agree, on what the tenant has last set unless they were told otherwise.
func (c *checker) checkEdits() {
	for _, mirror := range slices.Concat(c.Tenant.List(apiserver.Pods, ""), c.Tenant.List(apiserver.Claims, "")) {
		source := c.East.Copy(mirror.Key)
		if source == nil || mirror.Annotation(history.SourceUID) != source.UID {
			continue
		}
		wanted, edited := c.edits[mirror.UID]
		if shown := editable(mirror); shown != editable(source) || edited && shown != wanted && !c.toldNotCarried(mirror) {
			c.Failf("the mirror %s has %q and its source %q; the tenant has set %q", mirror.Key, shown, editable(source), wanted)
		}
	}
}

func (c *checker) toldNotCarried(mirror *object) bool {
	return c.HadFault(time.Time{}) && slices.ContainsFunc(c.Tenant.List(apiserver.Events, mirror.Namespace), func(event *object) bool {
		return event.Content["reason"] == "NotCarried" && fields.String(event.Content, "involvedObject", "uid") == mirror.UID
	})
}

// checkGracePeriod judges the agent's deletion of a pod: only the tenant may force one.
func (c *checker) checkGracePeriod(e audit.Event) {
	forces := func(e audit.Event) bool {
		return e.Resource == apiserver.Pods && bytes.Contains(e.Request, []byte(`"gracePeriodSeconds":0`))
	}
	if forces(e) && !slices.ContainsFunc(c.Tenant.Audit, func(asked audit.Event) bool { return asked.Name == e.Name && !asked.ByAgent() && forces(asked) }) {
		c.Failf("the agent has forced a deletion that the tenant has not: %s", e)
	}
}
