package sim

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
	"github.com/wsync-dev/wsync/test/sim/network"
	"github.com/wsync-dev/wsync/test/sim/world"
	"github.com/wsync-dev/wsync/test/testbed/expect"
)

var tokenAccount = inSpare(apiserver.ServiceAccounts, "default")

func writesSecrets(r apiserver.Request) bool { return r.IsWrite() && r.Resource == history.Secrets }

func TestWorkloadStartsWhileTheWatchOfSecretsFails(t *testing.T) {
	runScript(t, func(s script) {
		s.inject(history.Workspace, network.Refused, func(r apiserver.Request) bool {
			return r.Resource == history.Secrets && (r.IsWatch() || r.IsPagedList())
		})
		s.startTokenUser()
		s.Delete(tokenUser)
		s.workspace.awaitGone(boundSecret)
	})
}

func TestTokenIsRevokedThoughTheListOfSecretsIsLate(t *testing.T) {
	for name, meanwhile := range map[string]func(script){
		"its namespace stays": func(script) {},
		"its namespace has gone": func(s script) {
			s.Deselect(world.Spare)
			s.cluster.delete(namespaceNamed(world.Spare))
			s.cluster.awaitGone(namespaceNamed(world.Spare))
		},
	} {
		t.Run(name, func(t *testing.T) {
			runScript(t, func(s script) {
				s.startTokenUser()
				fault := s.inject(history.Workspace, network.Forbidden, writesSecrets)
				s.Delete(tokenUser)
				s.cluster.awaitGone(podsToken)
				s.WhileDown(func() {
					fault.end()
					meanwhile(s)
					for i := range 60 { // they are listed after it, so its key runs before the cache is synced
						s.Apply(inSpare(history.Secrets, fmt.Sprint("z-", i)), fields.Map{})
					}
					s.InjectFor(5*time.Second, history.Workspace, world.LateList(history.Workspace, history.Secrets))
				})
				s.workspace.awaitGone(boundSecret)
			})
		})
	}
}

func TestDroppingSecretsRevokesOnlyWithTheLastUse(t *testing.T) {
	runScript(t, func(s script) {
		bound := s.startTokenUser()
		s.configure(fields.Map{"resources": []any{"deployments.apps"}})
		s.cluster.await(podsToken, lasting(time.Hour))
		s.WhileDown(func() {})
		s.pause()
		s.workspace.get(boundSecret, expect.Untouched(bound))
		fault := s.inject(history.Workspace, network.Forbidden, writesSecrets)
		s.Delete(tokenUser)
		s.awaitWarning(tokenAccount, "Rejected", boundSecret.Name)
		s.WhileDown(fault.end)
		s.workspace.awaitGone(boundSecret)
		s.cluster.awaitGone(podsToken)
	})
}

func TestRevocationSaysWhichResourceItWaitsFor(t *testing.T) {
	runScript(t, func(s script) {
		s.startTokenUser()
		fault := s.inject(history.Cluster, network.Forbidden, requestsFor(history.Jobs))
		s.WhileDown(func() {})
		s.pause()
		s.Delete(tokenUser)
		s.awaitWarning(tokenAccount, "Waiting", "jobs.batch")
		s.workspace.get(boundSecret)
		fault.end()
		s.workspace.awaitGone(boundSecret)
		s.awaitBinding(expect.Is(".status.counts.failing", "0"))
	})
}

func TestRevocationDoesNotWaitForWhatTheClusterDoesNotServe(t *testing.T) {
	runScript(t, func(s script) {
		s.startTokenUser()
		s.East.Configure(fields.Map{"resources": []any{"deployments.apps", "secrets", "daemonsets.apps"}})
		s.awaitBinding(expect.Has(".status.resources", "daemonsets.apps"))
		s.Delete(tokenUser)
		s.workspace.awaitGone(boundSecret)
	})
}

func TestUpgradeKeepsTheHourThatOnlyAPodProjects(t *testing.T) {
	runScript(t, func(s script) {
		s.startTokenUser()
		s.WhileDown(func() {
			source := fields.Map{"secret": fields.Map{"name": podsToken.Name}}
			orphan := withSpec(world.Pod("app"), fields.Map{"volumes": []any{fields.Map{"name": "own", "projected": fields.Map{"sources": []any{source}}}}})
			_, err := s.East.Admin.Create(s.cluster.locate(inSpare(history.Pods, "orphan")), orphan)
			s.cluster.check(err)
			var description fields.Map
			s.cluster.check(json.Unmarshal([]byte(s.cluster.get(podsToken).GetAnnotations()[history.Mark+"token"]), &description))
			delete(description, "issuedAt")
			delete(description, "boundUID")
			description["renewAt"] = time.Now()
			older, err := json.Marshal(description)
			s.cluster.check(err)
			s.cluster.patch(podsToken, world.Annotated(fields.Map{}, history.Mark+"token", string(older)))
		})
		s.cluster.await(podsToken, lasting(time.Hour))
	})
}

func TestDeletedBindingHasItsTokensRevoked(t *testing.T) {
	runScript(t, func(s script) {
		s.startTokenUser()
		_, err := s.East.Admin.Patch(world.In(naming.SystemNamespace, apiserver.Secrets, s.East.Name), fields.Map{"data": nil})
		s.cluster.check(err)
		s.awaitBinding(expect.Reason("Ready", "InvalidKubeconfig"))
		s.cluster.delete(s.East.Binding())
		s.Advance(29 * time.Minute)
		fault := s.inject(history.Workspace, network.Refused, anyRequest)
		s.Advance(2 * time.Minute)
		s.workspace.get(boundSecret)
		fault.end()
		s.workspace.awaitGone(boundSecret)
	})
}

func TestBindingThatIsBackKeepsItsTokens(t *testing.T) {
	for name, back := range map[string]func(s script, spec fields.Map) error{
		"it cannot be served yet": func(s script, spec fields.Map) error {
			spec["transformations"] = []any{fields.Map{"name": "unknown"}}
			_, err := s.East.Admin.Create(s.East.Binding(), fields.Map{"spec": spec})
			return err
		},
		"another cluster serves its target": func(s script, _ fields.Map) error {
			_, err := s.Tenant.Patch(world.In(naming.SystemNamespace, apiserver.Leases, s.East.Name), fields.Map{"spec": fields.Map{
				"holderIdentity": "another", "renewTime": time.Now().UTC().Format("2006-01-02T15:04:05.000000Z"),
			}})
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			runScript(t, func(s script) {
				bound, binding := s.startTokenUser(), s.cluster.get(s.East.Binding()).DeepCopy()
				s.cluster.delete(s.East.Binding())
				s.Advance(20 * time.Minute)
				s.cluster.check(back(s, binding.Object["spec"].(fields.Map)))
				s.Advance(12 * time.Minute)
				s.workspace.get(boundSecret, expect.Untouched(bound))
			})
		})
	}
}
