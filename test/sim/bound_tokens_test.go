package sim

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/internal/workspaces/connect"
	"github.com/wsync-dev/wsync/internal/workspaces/guards"
	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
	"github.com/wsync-dev/wsync/test/sim/network"
	"github.com/wsync-dev/wsync/test/sim/world"
	"github.com/wsync-dev/wsync/test/testbed/audit"
	"github.com/wsync-dev/wsync/test/testbed/expect"
)

const year = 365 * 24 * time.Hour

// Spare has no token until a test gives it a workload.
var (
	tokenUser   = inSpare(history.Deployments, "web")
	podsToken   = inSpare(history.Secrets, naming.TokenSecret("default", "", 3600))
	boundSecret = inSpare(history.Secrets, naming.BoundSecret("default", "east"))
)

func lasting(want time.Duration) expect.Expectation {
	return func(secret *unstructured.Unstructured) error {
		token, _ := base64.StdEncoding.DecodeString(expect.Field(secret, ".data.token"))
		if claims, _ := connect.ReadClaims(string(token)); claims.Expires.Sub(claims.Issued) != want {
			return fmt.Errorf("its token lasts %s, want %s", claims.Expires.Sub(claims.Issued), want)
		}
		return nil
	}
}

// awaitBoundToken returns the Secret in the workspace to which the token is bound.
func (s script) awaitBoundToken() *unstructured.Unstructured {
	bound := s.workspace.await(boundSecret)
	s.cluster.await(podsToken, lasting(year), expect.Has(`.metadata.annotations.wsync\.dev/token`, string(bound.GetUID())))
	return bound
}

func (s script) startTokenUser() *unstructured.Unstructured {
	s.Apply(tokenUser, world.Deployment(tokenUser.Name, 1, "app"))
	s.cluster.await(tokenUser)
	s.cluster.get(podsToken, lasting(year))
	return s.awaitBoundToken()
}

// refuseSecrets has the workspace refuse those that the agent makes, until end is called.
func (s script) refuseSecrets(refusal error) (end func()) {
	admit := s.Tenant.Admit
	s.Tenant.Admit = func(user apiserver.User, key apiserver.Key, old *apiserver.Object, content fields.Map) error {
		if user.IsAgent() && key.Resource == history.Secrets {
			return refusal
		}
		return admit(user, key, old, content)
	}
	return func() { s.Tenant.Admit = admit }
}

// The checkers know that a bound Secret goes after its token, and that none is left.
func TestTokenIsRevokedWithItsLastWorkload(t *testing.T) {
	scenario{
		given: func(w *world.World) { w.Apply(tokenUser, world.Deployment(tokenUser.Name, 1, "app")) },
		when: func(w *world.World) {
			w.Delete(tokenUser)
			if !w.Until(3*time.Minute, func() bool { return w.Tenant.Get(boundSecret) == nil }) {
				w.Failf("the token is not revoked")
			}
		},
	}.run(t)
}

func TestBoundSecretStaysForAnyWorkloadAndIsNoOriginal(t *testing.T) {
	runScript(t, func(s script) {
		bound, other := s.startTokenUser(), inSpare(history.Deployments, "other")
		s.Apply(other, world.Deployment(other.Name, 0, "app"))
		s.cluster.await(other)
		s.mirrorSecrets()
		s.Delete(tokenUser)
		s.cluster.awaitGone(tokenUser)
		s.pause()
		s.WhileDown(func() {})
		s.pause()
		s.workspace.get(boundSecret, expect.Untouched(bound))
		s.cluster.absent(boundSecret)
		s.awaitBinding(expect.Is(".status.counts.failing", "0"))
	})
}

func TestTokenIsRevokedAfterACrashBetweenTheTwoDeletions(t *testing.T) {
	runScript(t, func(s script) {
		s.startTokenUser()
		fault := s.inject(history.Workspace, network.Forbidden, func(r apiserver.Request) bool { return r.IsWrite() && r.Resource == history.Secrets })
		s.Delete(tokenUser)
		s.cluster.awaitGone(podsToken)
		s.pause()
		s.workspace.get(boundSecret)
		s.WhileDown(fault.end)
		s.workspace.awaitGone(boundSecret)
	})
}

func TestTokenIsRevokedWhenItsNamespaceIsDeselectedAndEmptied(t *testing.T) {
	runScript(t, func(s script) {
		bound := s.startTokenUser()
		s.Deselect(world.Spare)
		s.cluster.await(tokenUser, heldFor("Deselected"))
		s.pause()
		s.workspace.get(boundSecret, expect.Untouched(bound))
		s.East.Release(history.Deployments)
		s.workspace.awaitGone(boundSecret)
	})
}

func TestTokenIsRevokedWhenItsNamespaceMoves(t *testing.T) {
	runScript(t, func(s script) {
		bound := world.In(world.Moving, history.Secrets, boundSecret.Name)
		s.West.Agent.Start()
		s.Apply(world.In(world.Moving, history.Deployments, "web"), world.Deployment("web", 1, "app"))
		s.workspace.await(bound)
		s.Drain()
		s.workspace.awaitGone(bound)
	})
}

func TestRevokedTokenIsIssuedAnew(t *testing.T) {
	runScript(t, func(s script) {
		s.startTokenUser()
		s.workspace.delete(boundSecret)
		s.awaitBoundToken()
		s.WhileDown(func() { s.workspace.delete(boundSecret) })
		s.awaitBoundToken()
		s.cluster.get(tokenUser, expect.Is(".metadata.generation", "1"))
	})
}

func TestAgentDoesNotRaceWhatDeletesItsSecret(t *testing.T) {
	runScript(t, func(s script) {
		s.startTokenUser()
		for begun := time.Now(); time.Since(begun) < 20*time.Second; s.Advance(100 * time.Millisecond) {
			if s.Tenant.Get(boundSecret) != nil {
				s.workspace.delete(boundSecret)
			}
		}
		if made := s.workspace.writes(boundSecret).Where(audit.Event.Created); len(made) > 3 {
			s.Failf("it was made %d times", len(made))
		}
		s.awaitWarning(inSpare(apiserver.ServiceAccounts, "default"), "Limited", "as soon as it was made")
	})
}

func TestProjectedHourIsKeptThoughItSharesTheSecret(t *testing.T) {
	runScript(t, func(s script) {
		bound, projecting := s.startTokenUser(), inSpare(history.Deployments, "projecting")
		source := fields.Map{"serviceAccountToken": fields.Map{"path": "token"}}
		s.Apply(projecting, withSpec(world.Deployment(projecting.Name, 1, "app"), fields.Map{"template": fields.Map{"spec": fields.Map{
			"volumes": []any{fields.Map{"name": "own", "projected": fields.Map{"sources": []any{source}}}},
		}}}))
		s.cluster.await(projecting)
		short := s.cluster.get(podsToken, lasting(time.Hour))
		s.awaitWarning(inSpare(apiserver.ServiceAccounts, "default"), "Limited", "expirationSeconds")
		s.WhileDown(func() {})
		s.pause()
		s.cluster.get(podsToken, expect.Is(".metadata.resourceVersion", short.GetResourceVersion()))
		s.Delete(projecting)
		s.awaitBoundToken()
		s.workspace.get(boundSecret, expect.Untouched(bound)) // the first pod's token has worked throughout
	})
}

func TestTokenSecondsKeepsItsMeaning(t *testing.T) {
	runScript(t, func(s script) {
		s.startTokenUser()
		s.configure(fields.Map{"transformations": []any{fields.Map{"name": "identity", "config": fields.Map{"tokenSeconds": int64(3600)}}}})
		s.cluster.await(podsToken, lasting(time.Hour))
		s.Delete(tokenUser)
		s.workspace.awaitGone(boundSecret)
	})
}

func TestPodsStartWithoutABoundSecret(t *testing.T) {
	secrets := apiserver.Named(history.Secrets).GroupResource()
	for name, refusal := range map[string]error{
		"a quota":        apierrors.NewForbidden(secrets, "", errors.New("exceeded quota")),
		"a webhook":      apierrors.NewInternalError(errors.New("failed calling webhook")),
		"an older fence": apierrors.NewForbidden(secrets, "", errors.New(guards.FenceMessage("write its own mirrors"))),
	} {
		t.Run(name, func(t *testing.T) {
			runScript(t, func(s script) {
				end := s.refuseSecrets(refusal)
				s.Apply(tokenUser, world.Deployment(tokenUser.Name, 1, "app"))
				s.cluster.await(tokenUser)
				s.cluster.get(podsToken, lasting(time.Hour))
				if guards.RefusedByFence(refusal) {
					s.awaitBinding(expect.Reason("Rights", "BindNeeded"))
				} else {
					s.awaitWarning(inSpare(apiserver.ServiceAccounts, "default"), "Limited", refusal.Error()[strings.LastIndex(refusal.Error(), ":"):])
				}
				s.awaitBinding(expect.Is(".status.counts.failing", "0"))
				end()
				s.awaitBoundToken()
				s.awaitBinding(expect.Condition("Rights", ""))
			})
		})
	}
}

func TestWorkloadFollowsItsOwnAccountAtOnce(t *testing.T) {
	runScript(t, func(s script) {
		account := inSpare(apiserver.ServiceAccounts, "app")
		s.Apply(account, fields.Map{})
		s.Apply(tokenUser, withSpec(world.Deployment(tokenUser.Name, 1, "app"), fields.Map{"template": fields.Map{"spec": fields.Map{"serviceAccountName": "app"}}}))
		s.cluster.await(tokenUser, expect.Has(".spec.template.spec.volumes", naming.TokenVolume))
		s.Advance(time.Minute) // past the second look after each write
		s.workspace.patch(account, fields.Map{"automountServiceAccountToken": false})
		s.cluster.await(tokenUser, expect.Is(".spec.template.spec.volumes", ""))
	})
}

func TestATokenIsNotRevokedBeforeItsSecretIsSeenToGo(t *testing.T) {
	runScript(t, func(s script) {
		late := s.inject(history.Cluster, network.Late, func(r apiserver.Request) bool { return r.IsWatch() && r.Resource == history.Secrets })
		s.Apply(tokenUser, world.Deployment(tokenUser.Name, 1, "app"))
		s.awaitBoundToken()
		s.Delete(tokenUser)
		s.pause()
		s.workspace.get(boundSecret)
		late.end()
		s.cluster.awaitGone(podsToken)
		s.workspace.awaitGone(boundSecret)
	})
}

// The write has been decided, so the copy comes though its original is no longer planned.
func TestTokenStaysForACopyThatIsOnItsWay(t *testing.T) {
	runScript(t, func(s script) {
		late := inSpare(history.Deployments, "late")
		s.startTokenUser()
		s.pause()
		stall := s.inject(history.Cluster, network.Late, func(r apiserver.Request) bool { return r.IsWrite() && r.Name == late.Name })
		s.Apply(late, world.Deployment(late.Name, 1, late.Name))
		s.Advance(time.Second)
		expectNoDeletion := s.watchWrites(func(e audit.Event) bool { return e.Resource == history.Secrets && e.Verb == "delete" })
		s.Delete(late)
		s.Delete(tokenUser)
		s.cluster.awaitGone(tokenUser)
		s.Advance(5 * time.Second)
		s.cluster.absent(late)
		expectNoDeletion()
		stall.end()
		s.cluster.awaitGone(podsToken)
		s.workspace.awaitGone(boundSecret)
	})
}
