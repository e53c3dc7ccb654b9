package e2e

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/test/testbed/audit"
	"github.com/wsync-dev/wsync/test/testbed/proxy"
)

// asMirrorOf gives a manifest the marks of the mirror of an object in the cluster.
func (tn *tenant) asMirrorOf(source *unstructured.Unstructured, manifest string) string {
	return withMeta(manifest, fmt.Sprintf("labels: {wsync.dev/mirror: %s}, annotations: {wsync.dev/mirror: %[1]s/%[1]s/%s, wsync.dev/source-uid: %s}",
		tn.name, source.GetName(), source.GetUID()))
}

func TestMarksOfAMirrorProveNothing(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T, setup) *tenant{"plain": newTenant, "kcp": kcpHubTenant} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tn := start(t, setup{proxied: true, spec: only("persistentvolumeclaims", "pods", "statefulsets.apps")})
			const private = "annotations: {note: the-admins-own}"
			tn.c.apply(withMeta(claim("read"), private), withMeta(claim("deleted"), private), withMeta(claim("data-db-0"), private),
				withMeta(pod("db-0", ""), private+", labels: {app: db}"))
			read, deleted := tn.c.get(claims, "read"), tn.c.get(claims, "deleted")
			tn.c.apply(fmt.Sprintf(`{apiVersion: v1, kind: Event, metadata: {name: private}, type: Warning, reason: Noticed, message: the-admins-own,
  involvedObject: {apiVersion: v1, kind: PersistentVolumeClaim, namespace: %s, name: read, uid: %s}}`, tn.c.namespace, read.GetUID()))
			writes := tn.watchAllWrites()

			// The tenant deletes one before the agent can.
			tn.wProxy.Set(proxy.Status(500), proxy.Request.IsWrite, func(r proxy.Request) bool { return r.Name == "deleted" })
			tn.w.apply(tn.asMirrorOf(deleted, claim("deleted")))
			tn.w.delete(claims, "deleted")
			tn.w.awaitGone(claims, "deleted")
			tn.wProxy.Clear()
			tn.w.apply(tn.asMirrorOf(read, claim("read")))

			// Kubernetes makes the tenant's StatefulSet the owner of what fits its name and selector.
			tn.w.apply(withSpec(statefulSetWithClaim("db"), "updateStrategy: {type: OnDelete}, "+retention("whenDeleted: Delete")))
			set := tn.c.await(statefulSets, "db")
			tn.c.await(pods, "db-0", ownedBy(set))
			tn.c.await(claims, "data-db-0", ownedBy(set))

			tn.settle()
			tn.c.get(claims, "deleted", untouched(deleted))
			tn.w.awaitCount(claims, "", 0)
			tn.c.get(claims, "read", untouched(read))
			tn.w.absent(pods, "db-0")
			none(t, writes().Where(func(e audit.Event) bool { return strings.Contains(string(e.Request), "the-admins-own") }))
		})
	}
}

func TestOnlyTheTenantsOrphansHaveMirrors(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{spec: only("pods", "statefulsets.apps"), agentArgs: withWebhook(t)})
	tn.awaitWebhook()
	tn.w.apply(workload("StatefulSet", "db", ""))
	mirror := tn.w.await(pods, "db-0", running)
	tn.w.kubectl("delete", "statefulset", "db", "--cascade=orphan")
	tn.c.awaitGone(statefulSets, "db")
	tn.whileDown(func() { tn.c.patch(pods, "db-0", "metadata: {labels: {edited: once}}") })
	tn.w.await(pods, "db-0", untouched(mirror), is(".metadata.labels.edited", "once"))
	tn.w.delete(pods, "db-0")
	tn.c.awaitGone(pods, "db-0")

	// The webhook labels the admin's pods as it does the tenant's.
	tn.c.apply(workload("StatefulSet", "admins", ""))
	tn.c.await(pods, "admins-0", running, is(`.metadata.labels.wsync\.dev/workspace`, tn.name))
	tn.c.kubectl("delete", "statefulset", "admins", "--cascade=orphan")
	orphan := tn.c.get(pods, "admins-0", is(".metadata.ownerReferences", ""))
	tn.w.apply(tn.asMirrorOf(orphan, pod("admins-0", "")))
	tn.w.awaitGone(pods, "admins-0")
	tn.c.get(pods, "admins-0", untouched(orphan))
}
