package differential

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/wsync-dev/wsync/test/testbed"
	"github.com/wsync-dev/wsync/test/testbed/binaries"
	"github.com/wsync-dev/wsync/test/testbed/expect"
	"github.com/wsync-dev/wsync/test/testbed/resource"
	"github.com/wsync-dev/wsync/test/testbed/side"
)

// filledIn is what Kubernetes adds to the objects of gitops.yaml. None of it may count as drift.
var filledIn = []struct {
	resource resource.Resource
	name     string
	holds    expect.Expectation
}{
	{resource.Deployments, "web", expect.Is(".spec.replicas", "2")},
	{resource.Deployments, "web", expect.Is(".status.readyReplicas", "2")},
	{resource.Deployments, "web", expect.IsNot(`.metadata.annotations.deployment\.kubernetes\.io/revision`, "")},
	{resource.Services, "web", expect.IsNot(".spec.clusterIP", "")},
	{resource.Services, "public", expect.IsNot(".spec.ports[0].nodePort", "")},
	{resource.Claims, "files", expect.Has(".spec.volumeName", "pvc-")},
	{resource.Claims, "files", expect.Is(".spec.storageClassName", "standard")},
	{resource.Jobs, "migrate", expect.Condition("Complete", "True")},
	{resource.Jobs, "migrate", expect.IsNot(".spec.selector.matchLabels", "")},
	{resource.Pods, "bare", expect.Is(".status.phase", "Running")},
}

// The cluster is a case too: it shows that the test asks no more than Kubernetes gives.
func TestFluxSeesNoDriftAndTrueHealth(t *testing.T) {
	t.Parallel()
	binary, err := binaries.FluxSSA(t.Context())
	check(t, err)
	healthy, err := os.ReadFile("testdata/manifests/gitops.yaml")
	check(t, err)
	unhealthy, err := os.ReadFile("testdata/manifests/unhealthy.yaml")
	check(t, err)
	stage := sharedStage(t)
	for _, on := range append([]server{stage.cluster}, stage.workspaces...) {
		t.Run(on.kind, func(t *testing.T) {
			t.Parallel()
			f := flux{side.Side{T: t, Endpoint: on.Endpoint, Namespace: "gitops", Patience: time.Minute}, binary}
			manifests := string(healthy)
			check(t, on.CreateNamespace(t.Context(), f.Namespace))

			f.expectActions("created", f.run(manifests))
			f.expectNoDrift(manifests)

			// A real change is seen, and applying it undoes nothing that was filled in.
			manifests = strings.ReplaceAll(manifests, "\nmetadata: {", "\nmetadata: {labels: {release: two}, ")
			f.expectActions("configured", f.run(manifests, "--diff"))
			f.expectActions("configured", f.run(manifests))
			check(t, f.hasFilledIn(t.Context()))
			f.expectNoDrift(manifests)

			// The workloads' status is still that of the healthy version when the wait begins.
			manifests = strings.ReplaceAll(manifests, "secretName: key", "secretName: missing") + "---\n" + string(unhealthy)
			stuck := []string{"Deployment/gitops/web", "StatefulSet/gitops/db", "Pod/gitops/pending", "PersistentVolumeClaim/gitops/unbound"}
			f.expectUnhealthy(f.run(manifests, "--timeout=3s"), stuck...)
			f.Await(resource.Jobs, "fails", expect.Condition("Failed", "True"))
			f.expectUnhealthy(f.run(manifests, "--timeout=3s"), append(stuck, "Job/gitops/fails")...)
		})
	}
}

// flux is Flux's library at work on one server.
type flux struct {
	side.Side
	binary string
}

func (f flux) run(manifests string, args ...string) testbed.Result {
	f.T.Helper()
	result, err := f.Run(f.T.Context(), f.binary, f.T.TempDir(), manifests, append(args, "--namespace="+f.Namespace)...)
	check(f.T, err)
	return result
}

func (f flux) expectActions(action string, result testbed.Result) {
	f.T.Helper()
	check(f.T, result.Err())
	for line := range strings.SplitSeq(strings.TrimSpace(result.Stdout), "\n") {
		if !strings.HasSuffix(line, " "+action) {
			f.T.Errorf("got %q, want it %s", line, action)
		}
	}
}

func (f flux) expectNoDrift(manifests string) {
	f.T.Helper()
	f.Eventually(f.hasFilledIn)
	f.expectActions("unchanged", f.run(manifests, "--diff"))
	f.expectActions("unchanged", f.run(manifests))
}

func (f flux) expectUnhealthy(result testbed.Result, objects ...string) {
	f.T.Helper()
	for _, object := range objects {
		if result.ExitCode == 0 || !strings.Contains(result.Stderr, object+" status: ") {
			f.T.Errorf("%s is not reported as unhealthy: %v", object, result.Err())
		}
	}
}

func (f flux) hasFilledIn(ctx context.Context) error {
	for _, field := range filledIn {
		if _, err := f.Try(ctx, field.resource, field.name, field.holds); err != nil {
			return err
		}
	}
	return nil
}
