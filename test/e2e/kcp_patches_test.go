package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/internal/workspaces/listguard"
	"github.com/wsync-dev/wsync/test/testbed/binaries"
)

// helm3WaitsAndUpgrades uses workloads that leave all that Helm 3 reads to the defaults.
func helm3WaitsAndUpgrades(tn *tenant, lossy bool) {
	t, chart := tn.t, tn.t.TempDir()
	templates := []string{
		twoContainers("three", "app:{{ .Values.tag }}"), workload("DaemonSet", "three", ""), service("three", "type: NodePort, ports: [{port: 80}]"),
		workload("StatefulSet", "three", "volumes: null, containers: [{name: main, image: app:1, env: null}]"),
		replacing(job("three", "succeed"), "backoffLimit: 0, ", ""),
	}
	check(t, os.Mkdir(filepath.Join(chart, "templates"), 0o700))
	for file, content := range map[string]string{
		"Chart.yaml": "{apiVersion: v2, name: three, version: 1.0.0}", "templates/all.yaml": strings.Join(templates, "\n---\n# YAML\n"),
	} {
		check(t, os.WriteFile(filepath.Join(chart, file), []byte(content), 0o600))
	}
	helm, err := binaries.Helm3(t.Context())
	check(t, err)
	deploy := func(tag string, flags ...string) error {
		args := []string{"upgrade", "--install", "three", chart, "--set=tag=" + tag, "--wait", "--wait-for-jobs", waitFlag, "--namespace=" + tn.name}
		result, err := tn.w.Run(t.Context(), helm, t.TempDir(), "", append(args, flags...)...)
		check(t, err)
		return result.Err()
	}
	check(t, deploy("1"))
	tn.c.get(deployments, "three", is(".status.readyReplicas", "1"))
	tn.w.get(jobs, "three", is(".status.succeeded", "1"))
	const ports = ".spec.ports[*]['nodePort','targetPort']"
	allocated := field(tn.c.get(services, "three"), ports)
	check(t, deploy("1"))

	err = deploy("2")
	if lossy {
		check(t, refusedAsLossy(err))
		tn.w.get(deployments, "three", intact("app:1")...)
		err = deploy("2", "--force")
	}
	check(t, err)
	tn.w.get(deployments, "three", is(".metadata.selfLink", ""))
	tn.c.await(deployments, "three", intact("app:2")...)
	tn.w.await(services, "three", is(ports, allocated))
}

// On a kcp with no mutating policies, only the agent can take the owners off.
func orphanWhileAway(t *testing.T, tn *tenant) {
	_, err := tn.w.global().client(listguard.MutatingPolicies).List(t.Context(), metav1.ListOptions{})
	repaired := !apierrors.IsNotFound(err)
	t.Log("this kcp has mutating policies:", repaired)

	const name = "orphaned"
	tn.w.apply(deployment(name), strings.ReplaceAll(workload("StatefulSet", name, ""), "app: "+name, "set: "+name))
	replicaSet := tn.w.awaitOne(replicaSets, "app="+name)
	running := tn.c.await(pods, name+"-0")
	tn.w.await(pods, name+"-0")
	other := tn.w.get(serviceAccounts, "default")
	tn.w.apply(withMeta("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: "+name+"}, spec: {minAvailable: 1}}", fmt.Sprintf(
		"ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: %s, uid: %s}, {apiVersion: v1, kind: ServiceAccount, name: default, uid: %s}]",
		name, tn.w.get(deployments, name).GetUID(), other.GetUID())))
	ended := func() {
		tn.w.awaitGone(deployments, name)
		tn.w.awaitGone(statefulSets, name)
		tn.w.get(replicaSets, replicaSet.GetName(), is(".metadata.ownerReferences[*].name", ""))
		tn.w.get(pods, name+"-0", is(".metadata.ownerReferences[*].name", ""))
	}
	if !repaired {
		tn.w.delete(budgets, name)
	}
	tn.whileDown(func() {
		tn.w.deleteWith(deployments, name, metav1.DeletePropagationOrphan)
		tn.w.deleteWith(statefulSets, name, metav1.DeletePropagationOrphan)
		if repaired {
			// kcp fails to mutate a Pod about half of the time. A change cuts the collector's back-off short.
			eventually(t, func(ctx context.Context) error {
				touch := fmt.Appendf(nil, `{"metadata": {"annotations": {"touched": "%d"}}}`, time.Now().Unix())
				if _, err := tn.w.client(statefulSets).Patch(ctx, name, types.MergePatchType, touch, metav1.PatchOptions{}); !apierrors.IsNotFound(err) {
					return errors.Join(errors.New("the StatefulSet is still there"), err)
				}
				return nil
			})
			ended()
			tn.w.get(budgets, name, is(".metadata.ownerReferences[*].name", "default"))
		}
	})
	ended()
	tn.settle()
	tn.c.get(pods, name+"-0", untouched(running))
	tn.c.get(replicaSets, replicaSet.GetName(), is(".metadata.deletionTimestamp", ""))
}
