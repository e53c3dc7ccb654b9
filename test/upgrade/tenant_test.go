package upgrade

import (
	"context"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wsync-dev/wsync/test/story"
	"github.com/wsync-dev/wsync/test/testbed"
	"github.com/wsync-dev/wsync/test/testbed/audit"
	"github.com/wsync-dev/wsync/test/testbed/binaries"
	"github.com/wsync-dev/wsync/test/testbed/expect"
	"github.com/wsync-dev/wsync/test/testbed/resource"
	"github.com/wsync-dev/wsync/test/testbed/side"
)

// patience bounds each wait. Only a failure uses it up.
const patience = 2 * time.Minute

// tenant is one namespace, on servers of its own.
type tenant struct {
	t                  *testing.T
	stage              story.Stage
	workspace, cluster side.Side
}

func newTenant(t *testing.T, kind story.Kind) *tenant {
	// First, so that a history without the old release fails at once.
	_, err := binaries.OldWsync(t.Context())
	side.Check(t, err)
	dir, err := os.MkdirTemp("", "wsync-upgrade-")
	side.Check(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("the servers' and agents' logs are in", dir)
		} else {
			os.RemoveAll(dir)
		}
	})
	stage, stop, err := story.StartStage(t.Context(), dir, kind)
	side.Check(t, err)
	t.Cleanup(stop)
	const namespace = "shop"
	side.Check(t, stage.Workspace.CreateNamespace(t.Context(), namespace))
	return &tenant{
		t: t, stage: stage,
		workspace: side.Side{T: t, Endpoint: stage.Workspace, Namespace: namespace, Patience: patience},
		cluster:   side.Side{T: t, Endpoint: stage.Cluster.Endpoint, Patience: patience},
	}
}

// run runs a command of the old or the new release, which must succeed.
func (tn *tenant) run(wsync func(context.Context, string, ...string) (testbed.Result, error), args ...string) {
	tn.t.Helper()
	result, err := wsync(tn.t.Context(), "", args...)
	side.Check(tn.t, err)
	side.Check(tn.t, result.Err())
}

func (tn *tenant) startAgent(start func(context.Context, string, string, ...string) (*testbed.Agent, error)) *testbed.Agent {
	tn.t.Helper()
	agent, err := start(tn.t.Context(), tn.stage.Dir, tn.stage.Cluster.AgentKubeconfig, "--heartbeat-interval=500ms", "--log-level=debug")
	side.Check(tn.t, err)
	tn.t.Cleanup(func() {
		if err := agent.Stop(); err != nil {
			tn.t.Errorf("the agent did not exit cleanly: %v", err)
		}
	})
	return agent
}

func (tn *tenant) awaitBinding(expectations ...expect.Expectation) {
	tn.t.Helper()
	tn.cluster.Global().Await(resource.Bindings, story.Binding, append(expectations, expect.Observed)...)
}

func countIs(name string, want int) expect.Expectation {
	return expect.Is(".status.counts."+name, strconv.Itoa(want))
}

// awaitHeartbeats waits for three. What an agent with full caches has not done by then,
// it has chosen not to do.
func (tn *tenant) awaitHeartbeats() {
	tn.t.Helper()
	const target, renewed = "default", ".spec.renewTime"
	system := tn.workspace.In("wsync-system")
	lease := system.Get(resource.Leases, target)
	for range 3 {
		lease = system.Await(resource.Leases, target, expect.IsNot(renewed, expect.Field(lease, renewed)))
	}
}

// podToken returns the token that the Deployment's pods mount, which the workspace must accept.
func (tn *tenant) podToken() string {
	t := tn.t
	t.Helper()
	name := expect.Field(tn.cluster.Get(resource.Deployments, "web"), `.spec.template.spec.volumes[?(@.name=="wsync-identity")].secret.secretName`)
	secret, err := tn.cluster.Client.CoreV1().Secrets(tn.cluster.Namespace).Get(t.Context(), name, metav1.GetOptions{})
	side.Check(t, err)
	token := string(secret.Data["token"])
	review, err := tn.workspace.Client.AuthenticationV1().TokenReviews().Create(t.Context(),
		&authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}, metav1.CreateOptions{})
	side.Check(t, err)
	if got, want := review.Status.User.Username, "system:serviceaccount:"+tn.workspace.Namespace+":app"; got != want {
		t.Fatalf("the workspace takes the pods' token for %q, want %q", got, want)
	}
	return token
}

// expectOnlyOldRelease checks that all that wsync has written so far is the old release's work.
func (tn *tenant) expectOnlyOldRelease() {
	tn.t.Helper()
	for _, s := range []side.Side{tn.workspace, tn.cluster} {
		events, err := s.Audit.All()
		side.Check(tn.t, err)
		writes := events.Where(func(e audit.Event) bool { return e.ByAgent() || e.ByCLI() })
		others := writes.Where(func(e audit.Event) bool { return !strings.HasSuffix(e.UserAgent, "/"+binaries.OldVersion) })
		if len(writes) == 0 || len(others) > 0 {
			tn.t.Fatalf("of %d writes by wsync, these are not by %s:\n%s", len(writes), binaries.OldVersion, others)
		}
	}
}
