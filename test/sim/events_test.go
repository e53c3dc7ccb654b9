package sim

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
	"github.com/wsync-dev/wsync/test/sim/network"
	"github.com/wsync-dev/wsync/test/sim/world"
	"github.com/wsync-dev/wsync/test/testbed/audit"
	"github.com/wsync-dev/wsync/test/testbed/expect"
)

func relaysEvent(e audit.Event) bool {
	return e.ByAgent() && e.Resource == apiserver.Events && strings.Contains(string(e.Request), `"`+history.Mirror+`"`)
}

// notice writes an Event about an object in the cluster, which is new if count is 1.
func (s script) notice(eventType, name string, count int64, about *unstructured.Unstructured) {
	key, write := s.East.CopyKey(inMain(apiserver.Events, name)), s.East.Admin.Patch
	if count == 1 {
		write = s.East.Admin.Create
	}
	_, err := write(key, fields.Map{"type": eventType, "reason": "Noticed", "message": fmt.Sprint(name, " ", count), "count": count, "involvedObject": fields.Map{
		"apiVersion": about.GetAPIVersion(), "kind": about.GetKind(), "namespace": key.Namespace, "name": about.GetName(), "uid": string(about.GetUID()),
	}})
	s.cluster.check(err)
}

func TestEventsAreRelayedWithPausesUntilTurnedOff(t *testing.T) {
	runScript(t, func(s script) {
		s.Apply(settings, world.ConfigMap(""))
		subject := s.cluster.await(settings)
		warn := func(name string, count int64) { s.notice("Warning", name, count, subject) }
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

func TestWarningsStayAheadOfOtherEvents(t *testing.T) {
	runScript(t, func(s script) {
		const others = 400
		expectAhead := func(pod apiserver.Key, message string) {
			s.awaitWarning(pod, "Noticed", message)
			if relayed := len(s.Tenant.Audit.Where(relaysEvent)); relayed > others-50 {
				s.workspace.fail("the Warning %q has waited for %d Events", message, relayed)
			}
		}
		s.Apply(settings, world.ConfigMap(""))
		subject := s.cluster.await(settings)
		unseen := s.inject(history.Workspace, network.Late, func(r apiserver.Request) bool { return r.IsWatch() && r.Resource == history.Pods })
		s.Apply(app, world.Deployment("app", 1, "app"))
		s.workspace.await(app, expect.Is(".status.readyReplicas", "1"))
		mirror := inMain(history.Pods, s.East.Admin.List(history.Pods, s.East.Mapped(world.Main))[0].Name)
		pod := s.cluster.await(mirror)
		for index := range others {
			s.notice("Normal", fmt.Sprint("other-", index), 1, subject)
		}
		s.notice("Warning", "failing", 1, pod)
		s.Advance(time.Second)
		unseen.end()
		expectAhead(mirror, "failing 1") // it has waited for its pod's mirror
		s.notice("Warning", "failing", 2, pod)
		expectAhead(mirror, "failing 2") // and now for its pause
		s.workspace.until("all other Events are relayed", func() bool { return len(s.Tenant.Audit.Where(relaysEvent)) > others })
	})
}
