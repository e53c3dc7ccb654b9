package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/wsync-dev/wsync/test/testbed/audit"
)

func mark(key string) string { return `.metadata.annotations.wsync\.dev/` + key }

func ownedBy(owner *unstructured.Unstructured) expectation {
	return is(".metadata.ownerReferences[*].uid", string(owner.GetUID()))
}

func showing(source *unstructured.Unstructured) expectation {
	return is(mark("source-uid"), string(source.GetUID()))
}

// bornOf gives a manifest an owner, as a controller in the cluster would.
func bornOf(manifest string, owner *unstructured.Unstructured) string {
	return withMeta(manifest, fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s, controller: true}]",
		owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.GetUID()))
}

// awaitOne returns the one object that a selector matches, once it meets the expectations.
func (s side) awaitOne(r resource, selector string, expectations ...expectation) (obj *unstructured.Unstructured) {
	s.t.Helper()
	eventually(s.t, func(ctx context.Context) (err error) {
		found := s.list(r, selector)
		if len(found) != 1 {
			return fmt.Errorf("%d %s match %q", len(found), r.Resource, selector)
		}
		obj, err = s.shared().Try(ctx, r, found[0].GetName(), expectations...)
		return err
	})
	return obj
}

func statefulSetWithClaim(name string) string {
	return withSpec(workload("StatefulSet", name, ""),
		"volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]")
}

var running = is(".status.phase", "Running")

func TestMirrors(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T, setup) *tenant{"plain": newTenant, "kcp": kcpHubTenant} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tn := start(t, setup{spec: only("pods", "deployments.apps", "replicasets.apps", "statefulsets.apps", "persistentvolumeclaims", "services", "jobs.batch", "cronjobs.batch")})
			tn.run("a Deployment", mirrorsOfADeployment)
			tn.run("a StatefulSet", mirrorsOfAStatefulSet)
			tn.run("collected mirrors", collectedMirrorsDeleteNothing)
			tn.run("a CronJob", mirrorsOfACronJob)
			tn.run("what the cluster decides", decisionsAreShown)
			tn.run("the agent's rights", agentWritesOnlyMirrors)
			tn.awaitBinding(is(".status.counts.failing", "0"))
			tn.expectQuiet()
		})
	}
}

func mirrorsOfADeployment(t *testing.T, tn *tenant) {
	tn.w.apply(deployment("web"))
	source := tn.c.awaitOne(pods, "app=web", running)
	set := tn.w.awaitOne(replicaSets, "app=web", ownedBy(tn.w.get(deployments, "web")), is(".status.readyReplicas", "1"), observed)
	mirror := tn.w.await(pods, source.GetName(), showing(source), ownedBy(set), running, is(mark("node"), "testbed"))
	if text := fmt.Sprint(mirror.Object); strings.Contains(text, "wsync-token") || strings.Contains(text, "kube-api-access") {
		t.Errorf("the mirror names a token: %s", text)
	}
	eventually(t, func(context.Context) error {
		if !strings.Contains(tn.w.kubectl("describe", "replicaset", set.GetName()), "Created pod: "+source.GetName()) {
			return errors.New("the ReplicaSet's Event is not described")
		}
		return nil
	})

	// An edit is undone, and a deletion that the agent missed deletes nothing.
	tn.w.patch(replicaSets, set.GetName(), "spec: {replicas: 7}")
	tn.w.await(replicaSets, set.GetName(), is(".spec.replicas", "1"))
	tn.whileDown(func() {
		tn.w.delete(pods, source.GetName())
		tn.w.absent(pods, source.GetName())
	})
	tn.w.await(pods, source.GetName(), showing(source), running)
	tn.c.get(pods, source.GetName(), untouched(source))

	// A second mirror of one source goes, and takes nothing with it.
	tn.w.apply(forgedMirror(tn.name, tn.name, source.GetName()+"-"+tn.name, fmt.Sprintf("wsync.dev/source-name: %s, wsync.dev/source-uid: %s", source.GetName(), source.GetUID())))
	tn.w.awaitGone(pods, source.GetName()+"-"+tn.name)
	tn.c.get(pods, source.GetName(), untouched(source))

	tn.w.delete(pods, source.GetName())
	tn.c.awaitGone(pods, source.GetName())
	tn.w.awaitOne(pods, "app=web", isNot(".metadata.name", source.GetName()), running)

	// A roll-back gives the original its own template, and nothing that plugins added.
	// On kcp, kubectl's types add an empty map.
	template := func() string {
		return strings.Replace(field(tn.w.get(deployments, "web"), ".spec.template.spec"), `,"resources":{}`, "", 1)
	}
	before := template()
	tn.w.apply(workload("Deployment", "web", "containers: [{name: main, image: app:2}]"))
	tn.w.awaitOne(pods, "app=web", is(".spec.containers[0].image", "app:2"), running)
	tn.w.kubectl("rollout", "undo", "deployment/web")
	if after := template(); after != before {
		t.Errorf("the roll-back gives %s, want %s", after, before)
	}
	tn.w.awaitOne(pods, "app=web", is(".spec.containers[0].image", "app:1"), running)

	tn.w.deleteWith(deployments, "web", metav1.DeletePropagationForeground)
	for _, s := range []side{tn.w, tn.c} {
		s.awaitGone(deployments, "web")
		s.awaitCount(replicaSets, "app=web", 0)
		s.awaitCount(pods, "app=web", 0)
	}
}

func mirrorsOfAStatefulSet(_ *testing.T, tn *tenant) {
	tn.w.apply(statefulSetWithClaim("db"))
	data, first := tn.c.await(claims, "data-db-0"), tn.c.await(pods, "db-0")
	tn.w.await(claims, "data-db-0", showing(data))
	tn.w.await(pods, "db-0", showing(first), ownedBy(tn.w.get(statefulSets, "db")))
	tn.c.delete(pods, "db-0")
	tn.w.await(pods, "db-0", showing(tn.c.await(pods, "db-0", replaced(first))))

	tn.w.delete(statefulSets, "db")
	tn.c.awaitGone(pods, "db-0")
	tn.w.awaitGone(pods, "db-0")
	tn.settle()
	tn.c.get(claims, "data-db-0", untouched(data))
	tn.w.delete(claims, "data-db-0")
	tn.c.awaitGone(claims, "data-db-0")
}

// The workspace's garbage collector deletes these in full view of the agent.
func collectedMirrorsDeleteNothing(_ *testing.T, tn *tenant) {
	tn.w.apply(deployment("slow"))
	set, source := tn.c.awaitOne(replicaSets, "app=slow"), tn.c.awaitOne(pods, "app=slow", running)
	tn.w.await(pods, source.GetName(), running)
	tn.c.patch(deployments, "slow", "metadata: {finalizers: [example.com/slow]}")
	tn.w.delete(deployments, "slow")
	tn.w.awaitGone(replicaSets, set.GetName())
	tn.settle()
	tn.c.get(replicaSets, set.GetName(), untouched(set))
	tn.c.get(pods, source.GetName(), untouched(source))
	tn.c.patch(deployments, "slow", "metadata: {finalizers: null}")
	tn.w.awaitCount(pods, "app=slow", 0)
	tn.c.awaitCount(pods, "app=slow", 0)
}

func mirrorsOfACronJob(_ *testing.T, tn *tenant) {
	tn.w.apply(cronJob("nightly"))
	tn.c.apply(bornOf(job("nightly-1", "succeed"), tn.c.await(cronJobs, "nightly")))
	run := tn.w.await(jobs, "nightly-1", ownedBy(tn.w.get(cronJobs, "nightly")), condition("Complete", "True"))
	tn.w.awaitOne(pods, "batch.kubernetes.io/controller-uid="+field(run, `.spec.selector.matchLabels.batch\.kubernetes\.io/controller-uid`), ownedBy(run))
	tn.w.delete(jobs, "nightly-1")
	tn.c.awaitGone(jobs, "nightly-1")
	tn.w.awaitCount(pods, "job-name=nightly-1", 0)
	tn.expectMadeOnce(jobs, "nightly-1")
}

func decisionsAreShown(_ *testing.T, tn *tenant) {
	tn.w.apply(service("front", "type: NodePort, ports: [{port: 80, protocol: TCP}]"), claim("files"))
	front := tn.c.await(services, "front")
	tn.w.await(services, "front", is(mark("cluster-ips"), field(front, ".spec.clusterIP")),
		is(mark("node-ports"), "80:"+field(front, ".spec.ports[0].nodePort")+"/TCP"),
		is(".spec.ports[0].nodePort", field(front, ".spec.ports[0].nodePort")))
	tn.c.await(claims, "files")
	tn.c.patch(claims, "files", "spec: {volumeName: disk-7}")
	tn.w.await(claims, "files", is(mark("volume"), "disk-7"), is(".spec.volumeName", "disk-7"))
}

func agentWritesOnlyMirrors(t *testing.T, tn *tenant) {
	config := rest.AnonymousClientConfig(tn.w.Config)
	config.BearerToken = strings.TrimSpace(tn.w.in("wsync-system").kubectl("create", "token", "wsync-agent-"+tn.name))
	client, err := dynamic.NewForConfig(config)
	check(t, err)
	api := client.Resource(services).Namespace(tn.name)
	original := tn.w.get(services, "front")
	fresh := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "Service", "metadata": map[string]any{"name": "made"}, "spec": map[string]any{"type": "ExternalName", "externalName": "example.com"},
	}}
	_, created := api.Create(t.Context(), fresh, metav1.CreateOptions{})
	patch := func(body string) error {
		_, err := api.Patch(t.Context(), original.GetName(), "application/merge-patch+json", []byte(body), metav1.PatchOptions{})
		return err
	}
	for what, err := range map[string]error{
		"making an original": created,
		"editing one":        patch(`{"spec": {"selector": {"app": "other"}}}`),
		"making it a mirror": patch(fmt.Sprintf(`{"metadata": {"annotations": {"wsync.dev/mirror": "%s/%[1]s/front"}}}`, tn.name)),
	} {
		if err == nil || !strings.Contains(err.Error(), "may write its own mirrors") {
			t.Errorf("%s: got %v, want the policy's refusal", what, err)
		}
	}
}

func TestMirrorsOfAnOperator(t *testing.T) {
	t.Parallel()
	w := newWidgets(t)
	tn := widgetTenant(t, w, setup{spec: "runs: [" + w.name() + "], mirrors: {allow: [secrets]}"})
	tn.bind() // for the right to write Secrets
	tn.w.apply(withMeta(w.object("w", ""), "labels: {team: a}"), withMeta(deployment("taken"), `annotations: {wsync.dev/variables: "true", blocked: "${undefined}"}`))
	owner := tn.c.await(w.v1(), "w")
	secret := func(name, rest string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s}, %s}", name, rest)
	}
	tn.c.apply(
		bornOf(secret("password", "stringData: {key: value}"), owner),
		bornOf(withMeta(secret("token", "type: kubernetes.io/service-account-token"), "annotations: {kubernetes.io/service-account.name: default}"), owner),
		bornOf(configMap("settings", ""), owner), bornOf(deployment("taken"), owner), bornOf(deployment("server"), owner),
		bornOf(service("server", "ports: [{port: 80}]"), owner), pod("platforms", ""),
	)
	tn.w.await(secrets, "password", is(".data.key", "dmFsdWU="), ownedBy(tn.w.get(w.v1(), "w")))
	tn.w.await(services, "server", is(mark("cluster-ips"), field(tn.c.get(services, "server"), ".spec.clusterIP")))
	server := tn.w.awaitOne(pods, "app=server", running)
	tn.w.awaitOne(pods, "app=taken", running)
	tn.settle()
	tn.w.absent(secrets, "token")
	tn.w.absent(configMaps, "settings")
	tn.w.absent(pods, "platforms")
	tn.w.get(deployments, "taken", is(mark("mirror"), ""), is(".metadata.generation", "1"))

	tn.run("labels come back, and do not go down again", func(_ *testing.T, tn *tenant) {
		tn.c.patch(w.v1(), "w", "metadata: {labels: {phase: running}}")
		tn.w.await(w.v1(), "w", is(".metadata.labels.phase", "running"), is(".metadata.labels.team", "a"))
		tn.c.patch(w.v1(), "w", "metadata: {labels: {phase: null, done: yes-indeed}}")
		tn.w.await(w.v1(), "w", is(".metadata.labels.phase", ""), is(".metadata.labels.done", "yes-indeed"))
		tn.w.patch(w.v1(), "w", "metadata: {labels: {done: mine}}")
		tn.c.await(w.v1(), "w", is(".metadata.labels.done", "mine"))
	})
	tn.run("what is taken from a source is taken from its mirror", func(_ *testing.T, tn *tenant) {
		tn.c.patch(secrets, "password", "data: null")
		tn.w.await(secrets, "password", is(".data", ""))
	})
	tn.run("a clone of a mirror is an original", func(t *testing.T, tn *tenant) {
		clone := tn.w.get(secrets, "password")
		clone.Object["metadata"] = map[string]any{"name": "clone", "labels": clone.GetLabels(), "annotations": clone.GetAnnotations()}
		_, err := tn.w.client(secrets).Create(t.Context(), clone, metav1.CreateOptions{})
		check(t, err)
		tn.c.await(secrets, "clone")
	})
	tn.run("turning them off deletes nothing in the cluster", func(t *testing.T, tn *tenant) {
		writes := tn.watchWrites()
		tn.configure("mirrors: {enabled: false}")
		for _, r := range []resource{pods, replicaSets, deployments, services} {
			tn.w.awaitCount(r, "wsync.dev/mirror", 0)
		}
		tn.configure("mirrors: {enabled: true}")
		tn.w.await(pods, server.GetName(), is(mark("source-uid"), field(server, mark("source-uid"))))
		none(t, writes().Where(func(e audit.Event) bool { return e.Namespace == tn.c.namespace }))
	})
}

func TestSweptMirrorsDeleteNothing(t *testing.T) {
	t.Parallel()
	tn := kcpTenant(t, setup{spec: only("statefulsets.apps", "persistentvolumeclaims")})
	tn.w.apply(statefulSetWithClaim("db"))
	data := tn.c.await(claims, "data-db-0")
	mirror := tn.w.await(claims, "data-db-0", showing(data))
	tn.w.global().delete(crds, "persistentvolumeclaims.core")
	tn.w.await(claims, "data-db-0", replaced(mirror), showing(data))
	tn.c.get(claims, "data-db-0", untouched(data))
}

// Tekton's affinity assistant is such a workload.
func TestAnOperatorsSelectorMayHaveOurLabel(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{agentArgs: withWebhook(t)})
	tn.awaitWebhook()
	labels := "{wsync.dev/binding: " + tn.name + "}"
	tn.c.apply(fmt.Sprintf("{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: helper}, spec: {selector: {matchLabels: %s}, template: {metadata: {labels: %[1]s}, spec: {%s}}}}", labels, oneContainer))
	tn.c.await(statefulSets, "helper", is(".status.readyReplicas", "1"))
	tn.c.delete(statefulSets, "helper")
	tn.c.awaitGone(pods, "helper-0")
}
