package e2e

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// everyDefault has one object of each default resource, all named like it.
var everyDefault = map[resource]string{
	configMaps:      configMap("it", "value"),
	secrets:         "{apiVersion: v1, kind: Secret, metadata: {name: it}, stringData: {password: hunter2}}",
	serviceAccounts: serviceAccount("it"),
	services:        service("it", "type: LoadBalancer, externalTrafficPolicy: Local, ports: [{name: a, port: 53}, {name: b, port: 53, protocol: UDP}]"),
	claims:          claim("it"),
	pods:            pod("it", ""),
	deployments:     workload("Deployment", "it", `containers: [{name: main, image: app:1, ports: [{containerPort: 80}], resources: {limits: {cpu: "0.5"}}}]`),
	replicaSets:     withSpec(`{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: it}, spec: {template: {metadata: {labels: {rs: it}}, spec: {`+oneContainer+`}}}}`, "selector: {matchLabels: {rs: it}}"),
	statefulSets: `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: it}, spec: {selector: {matchLabels: {sts: it}},
  template: {metadata: {labels: {sts: it}}, spec: {` + oneContainer + `}},
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}}]}}`,
	daemonSets: `{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: it}, spec: {selector: {matchLabels: {ds: it}}, template: {metadata: {labels: {ds: it}}, spec: {` + oneContainer + `}}}}`,
	jobs:       job("it", "succeed"),
	cronJobs:   cronJob("it"),
	ingresses:  "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: it}, spec: {defaultBackend: {service: {name: it, port: {number: 53}}}}}",
	// Its target does not exist, so its status comes to rest.
	autoscalers: "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: it}, spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: other}}}",
	budgets:     "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: it}, spec: {maxUnavailable: 1, selector: {matchLabels: {app: it}}}}",
}

func TestEveryDefaultResource(t *testing.T) {
	t.Parallel()
	syncEveryDefault(newTenant(t, setup{}))
}

func syncEveryDefault(tn *tenant) {
	t := tn.t
	for _, manifest := range everyDefault {
		tn.w.apply(manifest)
	}
	for r := range everyDefault {
		tn.c.await(r, "it")
	}
	for _, r := range []resource{deployments, replicaSets, statefulSets, daemonSets, budgets} {
		tn.w.await(r, "it", observed)
	}
	tn.w.await(deployments, "it", is(".status.readyReplicas", "1"))
	tn.w.await(jobs, "it", condition("Complete", "True"))
	tn.w.await(pods, "it", is(".status.phase", "Running"))
	tn.w.await(autoscalers, "it", condition("AbleToScale", "False"))

	for r := range everyDefault {
		tn.w.patch(r, "it", "metadata: {labels: {edited: once}}")
	}
	for r := range everyDefault {
		tn.c.await(r, "it", is(".metadata.labels.edited", "once"))
		tn.c.patch(r, "it", "metadata: {labels: {edited: drift}}")
	}
	for r := range everyDefault {
		tn.c.await(r, "it", is(".metadata.labels.edited", "once"))
		tn.expectMadeOnce(r, "it")
	}
	counted := is(".status.counts['synced','failing','held']", fmt.Sprint(len(everyDefault), 0, 0))
	tn.awaitBinding(counted, condition("Synced", "True"))
	tn.w.global().await(targets, tn.name, counted, condition("Ready", "True"), observed)

	tn.settle()
	writes := tn.watchWrites()
	<-time.After(30 * time.Second) // the span that is promised, not a wait for anything
	none(t, writes())
	tn.expectQuiet()

	for r := range everyDefault {
		tn.w.delete(r, "it")
	}
	for r := range everyDefault {
		tn.c.awaitGone(r, "it")
	}
	tn.c.awaitCount(pods, "", 0)
	// With it goes the claim that the StatefulSet left.
	tn.w.global().delete(namespaces, tn.name)
	tn.c.global().awaitGone(namespaces, tn.c.namespace)
}

func TestNewObjectCostsOneWrite(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{})
	writes := tn.watchWrites()
	tn.w.apply(configMap("one", "1"))
	tn.c.await(configMaps, "one")
	tn.settle()
	if got := writes().Where(on(configMaps, "one")); len(got) != 1 {
		t.Fatalf("want one write, got:\n%s", got)
	}
}

func TestDriftIsRepairedAndAdditionsStay(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{})
	tn.w.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: cm}, data: {a: '1', b: '2'}}", deployment("web"), configMap("owner", ""))
	tn.c.await(configMaps, "cm")
	tn.c.patch(configMaps, "cm", "data: {a: changed, b: null}")
	tn.c.await(configMaps, "cm", is(".data", `{"a":"1","b":"2"}`))
	tn.w.patch(configMaps, "cm", "data: {b: null}")
	tn.c.await(configMaps, "cm", is(".data", `{"a":"1"}`))

	tn.w.await(deployments, "web", is(".status.readyReplicas", "1"))
	tn.c.kubectl("set", "image", "deployment/web", "main=other:2")
	tn.c.await(deployments, "web", is(".spec.template.spec.containers[0].image", "app:1"))

	owner := tn.c.await(configMaps, "owner")
	tn.settle()
	writes := tn.watchWrites()
	tn.c.patch(configMaps, "cm", fmt.Sprintf("metadata: {annotations: {by: controller}, ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: %s}]}", owner.GetUID()))
	tn.settle()
	none(t, writes().Where(on(configMaps, "")))
	tn.w.patch(configMaps, "cm", "data: {a: '3'}")
	tn.c.await(configMaps, "cm", is(".data.a", "3"), is(".metadata.annotations.by", "controller"), is(".metadata.ownerReferences[0].name", "owner"))
}

func TestAnOriginalsOwnerDoesNotTravel(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{})
	tn.w.apply(configMap("parent", ""))
	tn.w.apply(withMeta(configMap("child", ""), fmt.Sprintf("ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: parent, uid: %s}]", tn.w.get(configMaps, "parent").GetUID())))
	child := tn.c.await(configMaps, "child", is(".metadata.ownerReferences", ""))
	tn.settle()
	tn.c.get(configMaps, "child", untouched(child))
	tn.w.delete(configMaps, "parent")
	tn.c.awaitGone(configMaps, "child")
}

func TestServiceAddressesAreTheClusters(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{})
	tn.w.apply(
		service("normal", "ports: [{port: 80}]"),
		service("headless", "clusterIP: None, ports: [{port: 80}]"),
		service("ports", "type: NodePort, ports: [{name: asked, port: 80, nodePort: 30017}, {name: given, port: 81}]"))
	tn.w.get(services, "normal", has(".spec.clusterIP", "10.200."))
	tn.c.await(services, "normal", has(".spec.clusterIP", "10.96."))
	tn.c.await(services, "headless", is(".spec.clusterIP", "None"))
	before := tn.c.await(services, "ports", is(".spec.ports[0].nodePort", "30017"), isNot(".spec.ports[1].nodePort", ""))
	tn.w.patch(services, "ports", "spec: {selector: {app: next}}")
	tn.c.await(services, "ports", is(".spec.selector.app", "next"), is(".spec.ports", field(before, ".spec.ports")), is(".spec.clusterIP", field(before, ".spec.clusterIP")))
}

func TestAutoscalerIsYieldedTo(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{})
	tn.w.apply(withSpec(deployment("web"), "replicas: 2"))
	tn.c.await(deployments, "web")
	tn.c.patch(deployments, "web", "spec: {replicas: 5}", "scale")
	tn.c.await(deployments, "web", is(".spec.replicas", "2"))

	writes := tn.watchWrites()
	// With no metrics, an autoscaler still enforces its minimum.
	tn.w.apply("{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web}, spec: {minReplicas: 4, maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}")
	tn.w.await(deployments, "web", is(".status.readyReplicas", "4"), is(".spec.replicas", "4"), observed)
	tn.w.kubectl("set", "image", "deployment/web", "main=app:2")
	tn.c.await(deployments, "web", is(".spec.template.spec.containers[0].image", "app:2"), is(".spec.replicas", "4"))
	for _, write := range writes().Where(on(deployments, "web")) {
		if write.Succeeded() && write.Namespace == tn.c.namespace && !regexp.MustCompile(`"spec":\{[^{]*"replicas":[24],`).Match(write.Response) {
			t.Fatalf("a write left another number of replicas: %s", write.Response)
		}
	}
	tn.w.delete(autoscalers, "web")
	tn.c.await(deployments, "web", is(`.metadata.annotations.wsync\.dev/autoscaled-from`, ""), is(".spec.replicas", "4"))
	tn.w.get(deployments, "web", is(".spec.replicas", "4"), is(`.metadata.annotations.wsync\.dev/filled`, ""))
}

func TestBoundClaimGrowsAndIsNeverRemade(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{})
	class := fmt.Sprintf("{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: %s}, provisioner: example.com/none, allowVolumeExpansion: true}", tn.name)
	tn.w.global().apply(class)
	tn.c.global().apply(class, fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s}, spec: {storageClassName: %[1]s,
  capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], csi: {driver: example.com, volumeHandle: x}}}`, tn.name))
	manifest := withSpec(claim("data"), "storageClassName: "+tn.name)
	tn.w.apply(manifest)
	tn.w.await(claims, "data", is(".status.phase", "Bound"), is(".spec.volumeName", tn.name))
	bound := tn.c.get(claims, "data")
	tn.w.patch(claims, "data", "spec: {resources: {requests: {storage: 2Gi}}}")
	tn.c.await(claims, "data", untouched(bound), is(".spec.resources.requests.storage", "2Gi"), is(".spec.volumeName", tn.name))

	// The old copy lingers, bound, while a new original has its name.
	tn.c.patch(claims, "data", "metadata: {finalizers: [example.com/linger]}")
	tn.w.delete(claims, "data")
	tn.w.awaitGone(claims, "data")
	tn.w.apply(manifest)
	tn.w.awaitWarning("data", "Waiting", "earlier copy")
	tn.w.get(claims, "data", is(".status.phase", "Pending"))
	tn.c.patch(claims, "data", "metadata: {finalizers: null}")
	tn.c.await(claims, "data", replaced(bound))
	tn.w.get(claims, "data", is(".status.phase", "Pending"))
}

func TestOthersObjectsAreNotTakenOver(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{})
	theirs := map[resource]string{}
	for r, manifest := range everyDefault {
		tn.c.apply(withMeta(manifest, "annotations: {owner: admin}"))
		theirs[r] = string(tn.c.get(r, "it").GetUID())
		tn.w.apply(manifest)
	}
	tn.awaitBinding(is(".status.counts.failing", fmt.Sprint(len(everyDefault))), has(".status.failing[*].reason", "NameTaken"), condition("Ready", "True"))
	tn.w.awaitWarning("it", "NameTaken", "did not make")
	for r := range everyDefault {
		if r != configMaps {
			tn.w.delete(r, "it")
		}
	}
	tn.awaitBinding(is(".status.counts.failing", "1"))
	for r, uid := range theirs {
		tn.c.get(r, "it", is(".metadata['uid','deletionTimestamp']", uid), is(`.metadata.labels.wsync\.dev/binding`, ""))
	}
	tn.c.delete(configMaps, "it")
	tn.c.await(configMaps, "it", is(`.metadata.labels.wsync\.dev/binding`, tn.name))
	tn.awaitBinding(condition("Synced", "True"))
}

func TestRejectedObjectSaysWhyAndRecovers(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{})
	tn.c.apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {services: '0'}}}")
	tn.c.await(gvr("", "v1", "resourcequotas"), "q", is(".status.used.services", "0"))
	tn.w.apply(service("web", "ports: [{port: 80}]"), configMap("fine", ""))
	tn.w.awaitWarning("web", "Rejected", "exceeded quota")
	tn.c.await(configMaps, "fine")
	tn.w.global().await(targets, tn.name, is(".status.failing[0].name", "web"), condition("Synced", "False"))
	tn.awaitBinding(is(".status.failing[0].name", "web"))
	contains(t, tn.admin("status"), "failing: services "+tn.name+"/web", "exceeded quota")
	tn.c.delete(gvr("", "v1", "resourcequotas"), "q")
	tn.c.await(services, "web")
	tn.awaitBinding(condition("Synced", "True"))
}

func TestDeletionPolicyIsHonoured(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{})
	tn.w.apply(deployment("orphan"), deployment("foreground"), job("run", "hold"))
	tn.c.awaitCount(pods, "", 3)
	tn.w.deleteWith(deployments, "orphan", metav1.DeletePropagationOrphan)
	tn.w.deleteWith(deployments, "foreground", metav1.DeletePropagationForeground)
	tn.w.deleteWith(jobs, "run", metav1.DeletePropagationOrphan)
	tn.c.awaitGone(deployments, "orphan")
	tn.c.awaitGone(deployments, "foreground")
	tn.c.awaitGone(jobs, "run")
	tn.c.awaitCount(pods, "app!=orphan", 0)
	tn.settle()
	tn.c.awaitCount(pods, "app=orphan", 1)
}

func TestNamespaceMetadataTravelsByAllowList(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{spec: `namespaces: {allowedLabels: [team, "pod-security.kubernetes.io/*"], allowedAnnotations: ["example.com/*"]}`})
	tn.w.global().patch(namespaces, tn.name, `metadata: {labels: {team: a, istio-injection: enabled, pod-security.kubernetes.io/enforce: privileged},
  annotations: {example.com/cost: "7", scheduler.alpha.kubernetes.io/node-selector: ""}}`)
	const enforce = `.metadata.labels.pod-security\.kubernetes\.io/enforce`
	tn.c.global().await(namespaces, tn.c.namespace, is(".metadata.labels.team", "a"), is(".metadata.labels.istio-injection", ""),
		is(`.metadata.annotations.example\.com/cost`, "7"), is(enforce, "baseline"))
	tn.w.apply(pod("root", "hostPID: true, "+oneContainer))
	tn.w.awaitWarning("root", "Rejected", "violates PodSecurity")
	tn.c.absent(pods, "root")
	tn.configure("namespaces: {podSecurity: privileged}")
	tn.c.await(pods, "root")
}

func TestSameNamingNeverEntersOthersNamespaces(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{bindArgs: []string{"--namespace-naming=Same"}})
	if tn.c.namespace != tn.name {
		t.Fatalf("the namespace is mapped to %s", tn.c.namespace)
	}
	taken := tn.name + "-taken"
	check(t, tn.c.CreateNamespace(t.Context(), taken))
	tn.addNamespace(taken).apply(configMap("cm", ""))
	tn.w.in(taken).awaitWarning("cm", "Waiting", "did not make")
	tn.c.in(taken).absent(configMaps, "cm")
	tn.w.global().delete(namespaces, taken)
	tn.awaitBinding(condition("Synced", "True"))
	tn.c.global().get(namespaces, taken, is(".status.phase", "Active"))
}
