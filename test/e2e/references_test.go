package e2e

import (
	"fmt"
	"testing"

	"github.com/wsync-dev/wsync/test/testbed/proxy"
)

func restoredClaim(name string) string {
	return withSpec(claim(name), "dataSource: {apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshot, name: nightly}")
}

func TestWorkloadsOnKCPWaitForWhatTheyUse(t *testing.T) {
	t.Parallel()
	tn := kcpHubTenant(t, setup{proxied: true, spec: only("configmaps", "persistentvolumeclaims", "statefulsets.apps")})
	tn.run("in a backlog", claimsComeFirstInABacklog)
	tn.run("behind a slow watch", editsWaitForASlowWatch)
	tn.run("after a deletion", newSetWaitsForTheDeletionOfOldClaims)
	tn.run("unless it is stuck", stuckOriginalKeepsOnlyItsVolumeBack)
}

var restored = is(".spec.dataSource.name", "nightly")

func claimsComeFirstInABacklog(_ *testing.T, tn *tenant) {
	const sets = 3
	tn.whileDown(func() {
		for i := range sets {
			tn.w.apply(restoredClaim(fmt.Sprintf("data-db%d-0", i)), statefulSetWithClaim(fmt.Sprint("db", i)))
		}
		tn.w.apply(statefulSetWithClaim("fresh"))
		tn.cProxy.Set(proxy.Stall(), proxy.Request.IsWrite, func(r proxy.Request) bool { return r.Resource == claims.Resource })
	})
	tn.c.await(claims, "data-fresh-0")
	tn.w.awaitWarning("db0", "Waiting", `persistentvolumeclaims "data-db0-0"`)
	tn.cProxy.Clear()
	for i := range sets {
		tn.c.await(statefulSets, fmt.Sprint("db", i))
		tn.c.get(claims, fmt.Sprintf("data-db%d-0", i), restored)
	}
}

func editsWaitForASlowWatch(_ *testing.T, tn *tenant) {
	tn.w.apply(configMap("settings", "old"), workload("StatefulSet", "app", oneContainer+", volumes: [{name: v, configMap: {name: settings}}]"))
	tn.c.await(statefulSets, "app")
	tn.wProxy.Set(proxy.Stall(), func(r proxy.Request) bool { return r.Verb == "watch" && r.Resource != statefulSets.Resource })
	tn.w.apply(configMap("settings", "new"), restoredClaim("data-db1-1"))
	tn.w.patch(statefulSets, "app", "spec: {template: {metadata: {annotations: {restarted: now}}}}")
	tn.w.patch(statefulSets, "db1", "spec: {replicas: 2}")
	tn.w.awaitWarning("app", "Waiting", `configmaps "settings"`)
	tn.w.awaitWarning("db1", "Waiting", `persistentvolumeclaims "data-db1-1"`)
	tn.wProxy.Clear()
	tn.c.await(statefulSets, "app", is(".spec.template.metadata.annotations.restarted", "now"))
	tn.c.get(configMaps, "settings", is(".data.key", "new"))
	tn.c.await(statefulSets, "db1", is(".spec.replicas", "2"))
	tn.c.get(claims, "data-db1-1", restored)
}

func newSetWaitsForTheDeletionOfOldClaims(_ *testing.T, tn *tenant) {
	old := tn.c.get(claims, "data-fresh-0")
	tn.w.await(claims, "data-fresh-0", showing(old))
	tn.w.delete(statefulSets, "fresh")
	tn.c.awaitGone(pods, "fresh-0")
	tn.cProxy.Set(proxy.Stall(), proxy.Request.IsWrite, func(r proxy.Request) bool { return r.Resource == claims.Resource })
	tn.w.delete(claims, "data-fresh-0")
	tn.w.apply(statefulSetWithClaim("fresh"))
	tn.w.awaitWarning("fresh", "Waiting", `the deletion of persistentvolumeclaims "data-fresh-0"`)
	tn.cProxy.Clear()
	tn.c.await(claims, "data-fresh-0", replaced(old))
}

func stuckOriginalKeepsOnlyItsVolumeBack(_ *testing.T, tn *tenant) {
	const refused = "annotations: {wsync.dev/propagate-deletion: maybe}"
	tn.w.apply(withMeta(configMap("refused", ""), refused), withMeta(restoredClaim("data-late-0"), refused), statefulSetWithClaim("late"),
		workload("StatefulSet", "lenient", oneContainer+", volumes: [{name: v, configMap: {name: refused, optional: true}}]"))
	tn.c.await(statefulSets, "lenient")
	tn.w.awaitWarning("late", "Waiting", `"data-late-0"`)
	tn.w.apply(restoredClaim("data-late-0"))
	tn.c.await(statefulSets, "late")
	tn.c.get(claims, "data-late-0", restored)
}
