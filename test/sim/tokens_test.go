package sim

import (
	"testing"
	"time"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
	"github.com/wsync-dev/wsync/test/sim/network"
	"github.com/wsync-dev/wsync/test/sim/world"
	"github.com/wsync-dev/wsync/test/testbed/expect"
)

func TestRejectedWorkloadKeepsOneToken(t *testing.T) {
	runScript(t, func(s script) {
		root := inSpare(history.Pods, "root")
		s.Apply(root, withSpec(nil, fields.Map{"containers": []any{fields.Map{"name": "main", "image": "app", "securityContext": fields.Map{"privileged": true}}}}))
		s.awaitWarning(root, "Rejected", "violates PodSecurity")
		token := inSpare(history.Secrets, s.East.Admin.List(history.Secrets, s.East.Mapped(world.Spare))[0].Name)
		made := s.cluster.get(token)
		s.Advance(12 * time.Second) // past the time for which a new token is kept anyway
		s.WhileDown(func() {})
		s.pause()
		s.cluster.get(token, expect.Untouched(made))
		s.Delete(root)
		s.cluster.awaitGone(token)
	})
}

func TestIdentityFailsClosed(t *testing.T) {
	runScript(t, func(s script) {
		// Spare has no token yet.
		web, theirs := inSpare(history.Deployments, "web"), inSpare(history.Deployments, "theirs")
		fault := s.inject(history.Workspace, network.Forbidden, func(r apiserver.Request) bool { return r.Subresource == "token" })
		s.Apply(web, world.Deployment("web", 1, "app"))
		s.Apply(theirs, world.Annotated(world.Deployment("theirs", 1, "app"), history.Mark+"identity", "cluster"))
		s.awaitWarning(web, "Waiting", "is forbidden")
		s.awaitWarning(theirs, "Refused", "allowCluster")
		s.cluster.absent(web)
		s.cluster.absent(theirs)
		fault.end()
		s.cluster.await(web)
		s.configure(fields.Map{"transformations": []any{fields.Map{"name": "identity", "config": fields.Map{"allowCluster": true}}}})
		s.cluster.await(theirs, expect.Is(".spec.template.spec.automountServiceAccountToken", ""))
	})
}
