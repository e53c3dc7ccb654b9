package e2e

import (
	"context"
	"strings"
	"testing"

	"github.com/wsync-dev/wsync/test/testbed/kubelet"
)

func TestRollbackLeavesNothingOfOurs(t *testing.T) {
	t.Parallel()
	const image = ".spec.template.spec.containers[0].image"
	onBoth(t, setup{}, func(t *testing.T, tn *tenant, _ bool) {
		revisions := gvr("apps", "v1", "controllerrevisions")
		for _, it := range []struct {
			kind             string
			resource, stored resource
		}{{"StatefulSet", statefulSets, revisions}, {"DaemonSet", daemonSets, revisions}, {"Deployment", deployments, replicaSets}} {
			name := strings.ToLower(it.kind)
			ref := name + "/" + name
			tn.w.apply(workload(it.kind, name, ""))
			tn.w.await(it.resource, name, observed)
			tn.w.awaitCount(it.stored, "app="+name, 1)
			tn.w.apply(workload(it.kind, name, "containers: [{name: main, image: app:2}]"))
			tn.w.awaitCount(it.stored, "app="+name, 2)
			contains(t, tn.w.kubectl("rollout", "history", ref, "--revision=1"), "app:1")
			tn.w.kubectl("rollout", "undo", ref)
			tn.c.await(it.resource, name, is(image, "app:1"))
			undone := tn.w.await(it.resource, name, observed, is(`.metadata.annotations.wsync\.dev/mirror`, ""))
			if left := field(undone, ".spec") + field(undone, ".metadata.labels") + field(undone, ".metadata.annotations"); strings.Contains(left, "wsync") {
				t.Errorf("%s has %s", ref, left)
			}
		}
	})
}

func TestDayTwo(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{})
	tn.run("label keys in a spread constraint", func(_ *testing.T, tn *tenant) {
		const spread = `topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway,
  labelSelector: {matchLabels: {app: spread}}, matchLabelKeys: [pod-template-hash]}], ` + oneContainer
		tn.w.apply(workload("Deployment", "spread", spread), withMeta(pod("bare", spread), "labels: {pod-template-hash: abc}"))
		tn.w.awaitOne(pods, "app=spread", is(".status.phase", "Running"))
		tn.w.await(pods, "bare", is(".status.phase", "Running"))
		tn.w.kubectl("label", "pod/bare", "later=edit")
		tn.c.await(pods, "bare", is(".metadata.labels.later", "edit"))
	})
	tn.run("resizing a bare Pod", func(_ *testing.T, tn *tenant) {
		tn.w.apply(pod("sized", "containers: [{name: main, image: app:1, resources: {requests: {cpu: 100m}}}]"))
		tn.c.await(pods, "sized", is(".status.phase", "Running"))
		// By this a server tells that the kubelet can resize.
		tn.c.kubectl("patch", "pod/sized", "--subresource=status", "--type=json", "-p",
			`[{"op": "add", "path": "/status/containerStatuses/0/resources", "value": {"requests": {"cpu": "100m"}}}]`)
		tn.w.await(pods, "sized", is(".status.containerStatuses[0].resources.requests.cpu", "100m"))
		tn.w.kubectl("patch", "pod/sized", "--subresource=resize", "-p", `{"spec":{"containers":[{"name":"main","resources":{"requests":{"cpu":"200m"}}}]}}`)
		tn.w.kubectl("label", "pod/sized", "later=edit")
		tn.c.await(pods, "sized", is(".spec.containers[0].resources.requests.cpu", "200m"), is(".metadata.labels.later", "edit"))
	})
	tn.run("Jobs made from a CronJob", func(_ *testing.T, tn *tenant) {
		tn.w.apply(strings.Replace(withSpec(cronJob("tick"), "successfulJobsHistoryLimit: 1"), "jobTemplate: {", "jobTemplate: {metadata: {labels: {from: tick}}, ", 1))
		tn.c.await(cronJobs, "tick")
		for _, name := range []string{"one", "two", "three"} {
			tn.w.kubectl("create", "job", name, "--from=cronjob/tick")
		}
		tn.w.awaitOne(jobs, "from=tick", condition("Complete", "True"))
	})
	tn.run("a Job that is suspended and resumed unseen", func(_ *testing.T, tn *tenant) {
		tn.w.apply(job("paused", "hold"))
		started := field(tn.w.await(jobs, "paused", is(".status.ready", "1")), ".status.startTime")
		tn.whileDown(func() {
			eventually(tn.t, func(context.Context) error { // until the time is another
				tn.c.patch(jobs, "paused", "spec: {suspend: true}")
				tn.c.await(jobs, "paused", condition("Suspended", "True"))
				tn.c.awaitCount(pods, "job-name=paused", 0)
				tn.c.patch(jobs, "paused", "spec: {suspend: false}")
				return isNot(".status.startTime", started)(tn.c.await(jobs, "paused", condition("Suspended", "False"), is(".status.ready", "1")))
			})
			tn.c.patch(pods, tn.c.awaitOne(pods, "job-name=paused").GetName(), "metadata: {annotations: {"+kubelet.OutcomeAnnotation+": succeed}}")
			tn.c.await(jobs, "paused", condition("Complete", "True"))
		})
		tn.w.await(jobs, "paused", condition("Complete", "True"))
	})
	tn.run("pull secrets of both sides", func(_ *testing.T, tn *tenant) {
		tn.w.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: builder}, imagePullSecrets: [{name: ours}]}")
		tn.c.await(serviceAccounts, "builder")
		tn.c.patch(serviceAccounts, "builder", "imagePullSecrets: [{name: ours}, {name: theirs}]")
		tn.w.kubectl("label", "serviceaccount/builder", "later=edit")
		tn.c.await(serviceAccounts, "builder", is(".metadata.labels.later", "edit"), is(".imagePullSecrets[*].name", "ours theirs"))
	})
	tn.run("orphans go with their namespace", func(_ *testing.T, tn *tenant) {
		w, c := tn.secondNamespace()
		w.apply(workload("StatefulSet", "db", ""))
		w.await(pods, "db-0", is(".status.phase", "Running"))
		w.kubectl("delete", "statefulset/db", "--cascade=orphan")
		c.awaitGone(statefulSets, "db")
		c.get(pods, "db-0", is(".metadata.deletionTimestamp", ""))
		w.global().delete(namespaces, w.namespace)
		c.awaitGone(pods, "db-0")
	})
}
