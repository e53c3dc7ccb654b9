package e2e

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/wsync-dev/wsync/test/testbed/audit"
	"github.com/wsync-dev/wsync/test/testbed/proxy"
)

// populate syncs a few objects, and returns a check that their copies are untouched.
func (tn *tenant) populate() (expectUntouched func()) {
	tn.t.Helper()
	names := map[resource]string{deployments: "web", claims: "data", configMaps: "cm", jobs: "run"}
	tn.w.apply(deployment("web"), claim("data"), configMap("cm", "old"), job("run", "hold"))
	tn.w.await(jobs, "run", is(".status.ready", "1"))
	tn.w.await(deployments, "web", is(".status.availableReplicas", "1"))
	same := map[resource]expectation{}
	for r, name := range names {
		same[r] = untouched(tn.c.await(r, name))
	}
	return func() {
		tn.t.Helper()
		for r, name := range names {
			tn.c.get(r, name, same[r])
		}
	}
}

func TestRefusedCredentialsDeleteNothing(t *testing.T) {
	t.Parallel()
	fault := proxy.Status(http.StatusUnauthorized)
	tn := newTenant(t, setup{proxied: true})
	expectUntouched := tn.populate()
	writes := tn.watchWrites()
	tn.wProxy.Set(proxy.Cut())
	tn.wProxy.Set(fault)
	tn.awaitBinding(condition("Ready", "False"))
	// An agent that starts into the fault knows least of all.
	tn.whileDown(func() { tn.wProxy.Set(fault) })
	eventually(t, func(context.Context) error {
		if tn.wProxy.Hits() < 4 {
			return errors.New("the agent has hardly tried")
		}
		return nil
	})
	tn.wProxy.Clear()
	tn.w.apply(configMap("cm", "new"))
	tn.c.await(configMaps, "cm", is(".data.key", "new"))
	tn.awaitBinding(condition("Ready", "True"), condition("Held", "False"))
	expectUntouched()
	none(t, writes().Where(audit.Event.Deleted))
}

func TestDeletedMappedNamespaceDeletesNoOriginal(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{spec: `propagateDeletions: ["*"]`})
	tn.populate()
	tn.w.apply(job("done", "succeed"), withSpec(job("unstarted", "hold"), "suspend: true"))
	tn.w.await(jobs, "done", condition("Complete", "True"))
	unstarted, web := tn.c.await(jobs, "unstarted"), tn.c.get(deployments, "web")
	writes := tn.watchWrites()
	tn.c.global().delete(namespaces, tn.c.namespace)

	tn.c.await(deployments, "web", replaced(web))
	tn.c.await(jobs, "unstarted", replaced(unstarted))
	tn.c.await(claims, "data", is(".metadata.deletionTimestamp", ""))
	tn.w.await(jobs, "run", condition("Failed", "True"))
	tn.w.await(deployments, "web", is(".status.availableReplicas", "1"))
	tn.w.get(jobs, "done", condition("Complete", "True"))
	tn.settle()
	tn.expectMadeOnce(jobs, "run")
	tn.expectMadeOnce(jobs, "done")
	// All its pods and ReplicaSets are mirrors, which go with their sources. Its pods' tokens are revoked.
	none(t, writes().Where(audit.Event.Deleted, func(e audit.Event) bool {
		revokes := e.Resource == secrets.Resource && strings.HasPrefix(e.Name, "wsync-token-default-")
		return e.Namespace == tn.name && e.Resource != pods.Resource && e.Resource != replicaSets.Resource && !revokes
	}))
}
