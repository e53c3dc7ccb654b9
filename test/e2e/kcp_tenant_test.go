package e2e

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/wsync-dev/wsync/test/testbed"
)

var kcp = shared("kcp", func(ctx context.Context, dir string, _ testbed.Options) (*testbed.KCP, error) {
	return testbed.StartKCP(ctx, dir)
})

func kcpWorkspace(t *testing.T, name string) *testbed.Endpoint {
	t.Helper()
	workspace, err := kcp(t).NewWorkspace(t.Context(), name)
	check(t, err)
	return workspace
}

// kcpTenant returns a ready tenant in a kcp workspace of its own. Importing the
// default resources is slow, so a test that needs few of them says so with only.
func kcpTenant(t *testing.T, s setup) *tenant {
	t.Helper()
	s.workspace = kcpWorkspace(t, uniqueName())
	return newTenant(t, s)
}

var hub struct {
	sync.Mutex
	workspace *testbed.Endpoint
}

// kcpHub returns a workspace that tests share, so that each API is imported once.
func kcpHub(t *testing.T) *testbed.Endpoint {
	t.Helper()
	hub.Lock()
	defer hub.Unlock()
	if hub.workspace == nil {
		hub.workspace = kcpWorkspace(t, "hub")
	}
	return hub.workspace
}

// kcpHubTenant is kcpTenant for a test that leaves the workspace's APIs and policies alone.
func kcpHubTenant(t *testing.T, s setup) *tenant {
	t.Helper()
	s.workspace = kcpHub(t)
	return newTenant(t, s)
}

// only is a binding's spec with just these resources, and no offers.
func only(resources ...string) string {
	return "resources: [" + strings.Join(resources, ", ") + "], " + noOffers
}

// run runs a subtest on the same binding and agent.
func (tn *tenant) run(name string, test func(*testing.T, *tenant)) {
	tn.t.Run(name, func(t *testing.T) {
		sub := *tn
		sub.t, sub.w.t, sub.c.t = t, t, t
		test(t, &sub)
	})
}
