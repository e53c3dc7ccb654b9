package sim

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
	"github.com/wsync-dev/wsync/test/sim/world"
	"github.com/wsync-dev/wsync/test/testbed/audit"
)

func relaysEvent(e audit.Event) bool {
	return e.ByAgent() && e.Resource == apiserver.Events && strings.Contains(string(e.Request), `"`+history.Mirror+`"`)
}

func TestEventsAreRelayedWithPausesUntilTurnedOff(t *testing.T) {
	runScript(t, func(s script) {
		s.Apply(settings, world.ConfigMap(""))
		subject := s.cluster.await(settings)
		warn := func(name string, count int64) {
			key, write := s.East.CopyKey(inMain(apiserver.Events, name)), s.East.Admin.Patch
			if count == 1 {
				write = s.East.Admin.Create
			}
			_, err := write(key, fields.Map{"type": "Warning", "reason": "Noticed", "message": fmt.Sprint(name, " ", count), "count": count, "involvedObject": fields.Map{
				"apiVersion": "v1", "kind": "ConfigMap", "namespace": key.Namespace, "name": settings.Name, "uid": string(subject.GetUID()),
			}})
			s.cluster.check(err)
		}
		warn("noisy", 1)
		s.awaitWarning(settings, "Noticed", "noisy 1")
		for count := int64(2); count <= 30; count++ {
			s.Advance(100 * time.Millisecond)
			warn("noisy", count)
		}
		s.awaitWarning(settings, "Noticed", "noisy 30")
		relayed := s.Tenant.Audit.Where(relaysEvent)
		for i := 1; i < len(relayed); i++ {
			if relayed[i].Received.Sub(relayed[i-1].Received) < 10*time.Second {
				s.workspace.fail("one Event is written without a pause:\n%s", relayed)
			}
		}

		s.configure(fields.Map{"mirrors": fields.Map{"events": false}})
		s.pause()
		expectNoRelay := s.watchWrites(relaysEvent)
		warn("unwanted", 1)
		s.Settle()
		expectNoRelay()
	})
}
