package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/wsync-dev/wsync/test/testbed/audit"
)

// The kinds that a cluster offers.
var (
	offeredStorage    = gvr("storage.k8s.io", "v1", "storageclasses")
	offeredIngress    = gvr("networking.k8s.io", "v1", "ingressclasses")
	offeredPriorities = gvr("scheduling.k8s.io", "v1", "priorityclasses")
	offeredRuntimes   = gvr("node.k8s.io", "v1", "runtimeclasses")
	offeredVolumes    = gvr("", "v1", "persistentvolumes")
	offeredNodes      = gvr("", "v1", "nodes")
	offeredKinds      = []resource{offeredStorage, offeredIngress, offeredPriorities, offeredRuntimes, offeredVolumes, offeredNodes}
)

// noOffers is the part of a binding's spec that shows nothing, and so imports no API.
const noOffers = "offers: {storageClasses: [], ingressClasses: [], priorityClasses: [], runtimeClasses: [], persistentVolumes: None, nodes: None}"

// showsOthersOffer reports whether a write shows, or warns of, what any test may change at any time on the shared servers.
func (tn *tenant) showsOthersOffer(e audit.Event) bool {
	var event corev1.Event
	if e.Resource == "events" && json.Unmarshal(e.Request, &event) == nil && event.InvolvedObject.Namespace == "" {
		return slices.Contains([]string{"ReadOnly", "ResourceNotListed"}, event.Reason) && !strings.Contains(event.InvolvedObject.Name, tn.name)
	}
	return !strings.Contains(e.Name, tn.name) && slices.ContainsFunc(offeredKinds, func(r resource) bool { return r.Resource == e.Resource })
}

func (tn *tenant) shows() expectation { return is(`.metadata.labels.wsync\.dev/mirror`, tn.name) }

// awaitPutBack waits for the Warning on a cluster-scoped object.
func (tn *tenant) awaitPutBack(name, what string) {
	tn.t.Helper()
	tn.w.in("default").awaitWarning(name, "ReadOnly", what)
}

// ownOffers narrows a binding to the classes that have its name.
func ownOffers(name string) string {
	return fmt.Sprintf("offers: {storageClasses: [%s*], ingressClasses: [%[1]s*], priorityClasses: [%[1]s*], runtimeClasses: [%[1]s*]}", name)
}

func TestOffersAreShownReadOnly(t *testing.T) {
	t.Parallel()
	// In a shared workspace, other tests' agents would race for each name.
	t.Run("plain", func(t *testing.T) { t.Parallel(); testOffers(t, setup{workspace: ownWorkspace(t).Endpoint}, false) })
	t.Run("kcp", func(t *testing.T) { t.Parallel(); testOffers(t, setup{workspace: kcpWorkspace(t, uniqueName())}, true) })
}

func testOffers(t *testing.T, s setup, onKCP bool) {
	s.bindArgs = []string{"--resources", "ingressclasses.networking.k8s.io"}
	tn := prepareTenant(t, s)
	name, w, c := tn.name, tn.w.global(), tn.c.global()
	named := func(manifest string) string { return strings.ReplaceAll(manifest, "NAME", name) }
	volume := func(suffix, claimRef string) string {
		return named(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: NAME-` + suffix + `}, spec: {storageClassName: NAME-io, capacity: {storage: 1Gi},
  accessModes: [ReadWriteOnce], claimRef: {` + claimRef + `}, csi: {driver: example.com, volumeHandle: secret, nodeStageSecretRef: {namespace: x, name: secret}}}}`)
	}
	storageClass := named(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: NAME-io}, provisioner: example.com/a, allowVolumeExpansion: true, parameters: {a: secret}}`)
	c.apply(storageClass,
		named(`{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: NAME}, spec: {controller: example.com/a}}`),
		named(`{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: NAME}, value: 7}`),
		named(`{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: NAME}, handler: a, scheduling: {nodeSelector: {a: b}}}`))
	tn.setup.spec = ownOffers(name) + named(`, transformations: [{name: classes, config: {storage: {map: {NAME-fast: NAME-io}, default: NAME-io}}}],
  resources: [services, pods, persistentvolumeclaims, statefulsets.apps, ingressclasses.networking.k8s.io]`)
	tn.bind()
	tn.startAgent()
	tn.awaitBinding(condition("Ready", "True"), condition("Rights", ""))
	tn.c.namespace = tn.mapped(name)

	// Classes, under the names that work.
	w.await(offeredStorage, name+"-fast", tn.shows(), is(".provisioner", "example.com/a"), is(".parameters", ""))
	w.await(offeredStorage, name+"-io", is(`.metadata.annotations.wsync\.dev/default-class`, "true"))
	w.await(offeredIngress, name, tn.shows())
	w.await(offeredPriorities, name, is(".value", "7"))
	w.await(offeredRuntimes, name, is(".handler", "a"))
	w.absent(offeredNodes, "testbed")

	// The volumes of the tenant's PVCs, and the node of its pod. The admin's PVC is not the tenant's.
	in := "namespace: " + tn.c.namespace
	c.apply(volume("own", in+", name: own"), volume("set", in+", name: data-db-0"), volume("admins", in+", name: admins"))
	tn.c.apply(withSpec(claim("admins"), "storageClassName: "+name+"-io"))
	tn.c.await(claims, "admins", is(".status.phase", "Bound"))
	tn.w.apply(claim("own"), `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {selector: {matchLabels: {app: db}},
  template: {metadata: {labels: {app: db}}, spec: {`+oneContainer+`}},
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}`)
	for suffix, pvc := range map[string]string{"-own": "own", "-set": "data-db-0"} {
		shown := w.await(offeredVolumes, name+suffix, is(".status.phase", "Bound"),
			is(".spec.claimRef['namespace','name','uid']", fmt.Sprint(name, " ", pvc, " ", tn.w.await(claims, pvc).GetUID())))
		if spec := field(shown, ".spec"); strings.Contains(spec, "secret") {
			t.Errorf("a volume shows its back end: %s", spec)
		}
	}
	w.await(offeredNodes, "testbed", is(".status.conditions[0].status", "True"), is(".spec.taints", ""))
	w.absent(offeredVolumes, name+"-admins")

	// A plain workspace's admission lets a PVC grow only if it finds the class, here the default one.
	for _, pvc := range []string{"own", "data-db-0"} {
		tn.w.await(claims, pvc, is(".status.phase", "Bound"), is(".spec.storageClassName", name+"-io"))
		tn.w.patch(claims, pvc, "spec: {resources: {requests: {storage: 2Gi}}}")
		tn.c.await(claims, pvc, is(".spec.resources.requests.storage", "2Gi"))
	}

	// Edits and deletions are put back, also where the binding syncs the resource.
	w.patch(offeredNodes, "testbed", "spec: {unschedulable: true}")
	w.patch(offeredIngress, name, "metadata: {labels: {edited: here}}")
	deleted := w.get(offeredVolumes, name+"-own")
	w.delete(offeredVolumes, name+"-own")
	tn.awaitPutBack("testbed", "edited")
	tn.awaitPutBack(name, "edited")
	tn.awaitPutBack(name+"-own", "deleted")
	w.get(offeredNodes, "testbed", isNot(".spec.unschedulable", "true"))
	w.await(offeredVolumes, name+"-own", replaced(deleted), is(".status.phase", "Bound"))
	c.get(offeredNodes, "testbed", is(".spec.unschedulable", ""))
	c.get(offeredIngress, name, is(".metadata.labels", ""))
	c.get(offeredVolumes, name+"-own", is(".metadata.deletionTimestamp", ""))
	w.apply(named(`{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: NAME-mine}, spec: {controller: example.com/mine}}`))
	c.await(offeredIngress, name+"-mine")
	if onKCP {
		system := w.in("default")
		api := system.await(services, "kubernetes", tn.shows(), is(".spec.ports[0].port", "443"))
		system.delete(services, "kubernetes")
		system.await(services, "kubernetes", replaced(api))
	}

	// A class that is made again with another immutable field, and a name that the tenant has.
	own := named(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: NAME-taken}, provisioner: example.com/mine}`)
	w.apply(own)
	w.in("default").awaitWarning(name+"-taken", "ResourceNotListed", "does not list storageclasses")
	c.apply(strings.Replace(own, "mine", "admins", 1))
	tn.whileDown(func() {
		c.delete(offeredStorage, name+"-io")
		c.apply(strings.Replace(storageClass, "example.com/a", "example.com/b", 1))
		c.delete(offeredRuntimes, name)
	})
	w.await(offeredStorage, name+"-fast", is(".provisioner", "example.com/b"))
	w.awaitGone(offeredRuntimes, name)
	node := w.get(offeredNodes, "testbed")
	tn.expectQuiet()
	w.get(offeredNodes, "testbed", is(".metadata.resourceVersion", node.GetResourceVersion()))
	w.get(offeredStorage, name+"-taken", is(".provisioner", "example.com/mine"), is(".metadata.labels", ""))
	tn.expectOffersFence(name + "-taken")

	// They go with their use, with the setting, and with the binding.
	tn.w.delete(statefulSets, "db")
	tn.w.delete(claims, "own")
	w.awaitGone(offeredNodes, "testbed")
	w.awaitGone(offeredVolumes, name+"-own")
	tn.configure("offers: {nodes: All, priorityClasses: []}")
	w.await(offeredNodes, "testbed")
	w.awaitGone(offeredPriorities, name)
	tn.admin("unbind", "--yes", "--from-kubeconfig", tn.w.Kubeconfig)
	for _, kind := range offeredKinds {
		w.awaitCount(kind, "wsync.dev/mirror", 0)
	}
	w.get(offeredStorage, name+"-taken")
}

// expectOffersFence checks that the agent's account can neither touch the tenant's class nor make one.
func (tn *tenant) expectOffersFence(tenants string) {
	t := tn.t
	t.Helper()
	config := rest.AnonymousClientConfig(tn.w.Config)
	config.BearerToken = strings.TrimSpace(tn.w.in("wsync-system").kubectl("create", "token", "wsync-agent-"+tn.name))
	agent, err := kubernetes.NewForConfig(config)
	check(t, err)
	class, err := tn.w.Client.StorageV1().StorageClasses().Get(t.Context(), tenants, metav1.GetOptions{})
	check(t, err)
	class.ObjectMeta = metav1.ObjectMeta{Name: tenants + "-too"}
	_, created := agent.StorageV1().StorageClasses().Create(t.Context(), class, metav1.CreateOptions{})
	for _, err := range []error{created, agent.StorageV1().StorageClasses().Delete(t.Context(), tenants, metav1.DeleteOptions{})} {
		contains(t, fmt.Sprint(err), "a wsync agent may write only")
	}
}

func TestTargetsShareAnOfferedName(t *testing.T) {
	t.Parallel()
	workspace, name := kcpWorkspace(t, uniqueName()), scopedName(t)
	spec := "resources: [configmaps], " + strings.Replace(noOffers, "priorityClasses: []", "priorityClasses: ["+name+"]", 1)
	first := newTenant(t, setup{workspace: workspace, spec: spec})
	w := first.w.global()
	first.c.global().apply("{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: " + name + "}, value: 7}")
	shown := w.await(offeredPriorities, name, first.shows())
	second := newTenant(t, setup{workspace: workspace, spec: spec})
	second.settle()
	w.get(offeredPriorities, name, is(".metadata.resourceVersion", shown.GetResourceVersion()))
	first.configure("offers: {priorityClasses: []}")
	w.await(offeredPriorities, name, second.shows())
}

func TestBindingWithTheFirstReleasesRights(t *testing.T) {
	t.Parallel()
	policies := gvr("networking.k8s.io", "v1", "networkpolicies")
	const policy = "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: closed}, spec: {podSelector: {}}}"
	tn := prepareTenant(t, setup{spec: "resources: null"})
	tn.bind()
	roles := tn.w.Client.RbacV1().ClusterRoles()
	role, err := roles.Get(t.Context(), "wsync-agent-"+tn.name, metav1.GetOptions{})
	check(t, err)
	for i := range role.Rules {
		rule := &role.Rules[i]
		rule.Resources = slices.DeleteFunc(rule.Resources, func(name string) bool { return name == policies.Resource || name == "nodes" })
		if slices.Contains(rule.ResourceNames, "wsync-offers-"+tn.name) {
			rule.Resources = nil
		}
	}
	role.Rules = slices.DeleteFunc(role.Rules, func(rule rbacv1.PolicyRule) bool { return len(rule.Resources) == 0 })
	_, err = roles.Update(t.Context(), role, metav1.UpdateOptions{})
	check(t, err)
	tn.w.apply(deployment("web"), policy)
	tn.startAgent()
	tn.awaitBinding(condition("Ready", "True"), reason("Rights", "BindNeeded"), says("Rights", "networkpolicies"), says("Rights", "classes, volumes and nodes"))
	tn.c.namespace = tn.mapped(tn.name)
	web := tn.c.await(deployments, "web")
	tn.c.absent(policies, "closed")

	// Only the workspace's half, so that the binding keeps its spec, as one from the chart does.
	check(t, tn.tryBind("--output", "-").Err())
	tn.c.await(policies, "closed")
	tn.awaitBinding(condition("Ready", "True"), condition("Rights", ""), is(".spec.resources", ""))
	tn.c.get(deployments, "web", untouched(web), is(".metadata.generation", fmt.Sprint(web.GetGeneration())))

	// What the binding does not list gets a Warning, and is no failure.
	tn.configure("resources: [configmaps, deployments.apps]")
	tn.w.apply(service("lost", "ports: [{port: 80}]"))
	tn.w.awaitWarning("closed", "ResourceNotListed", "does not list networkpolicies.networking.k8s.io")
	tn.w.awaitWarning("lost", "ResourceNotListed", "--resources services")
	tn.awaitBinding(condition("Ready", "True"), condition("Synced", "True"))
	tn.expectQuiet()
}
