package kinds

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

// Workload is a built-in kind from whose template kube-controller-manager makes pods.
type Workload struct {
	Resource schema.GroupVersionResource
	Kind     string
	// Template is the path of its pod template.
	Template []string
	// Controller is the ServiceAccount in kube-system that makes its pods, or the workloads that do.
	Controller string
	// KnowsByTemplate is the kind of workload that the controller makes and then knows by its
	// template, if any. It makes one again without end if admission changes that template.
	KnowsByTemplate string
}

var (
	apps         = schema.GroupVersion{Group: "apps", Version: "v1"}
	batch        = schema.GroupVersion{Group: "batch", Version: "v1"}
	specTemplate = []string{"spec", "template"}
)

// Workloads has them all. It is read-only.
var Workloads = []Workload{
	{Resource: apps.WithResource("deployments"), Kind: "Deployment", Template: specTemplate, Controller: "deployment-controller", KnowsByTemplate: "ReplicaSet"},
	{Resource: apps.WithResource("replicasets"), Kind: "ReplicaSet", Template: specTemplate, Controller: "replicaset-controller"},
	{Resource: apps.WithResource("statefulsets"), Kind: "StatefulSet", Template: specTemplate, Controller: "statefulset-controller"},
	{Resource: apps.WithResource("daemonsets"), Kind: "DaemonSet", Template: specTemplate, Controller: "daemon-set-controller"},
	{Resource: batch.WithResource("jobs"), Kind: "Job", Template: specTemplate, Controller: "job-controller"},
	{Resource: batch.WithResource("cronjobs"), Kind: "CronJob", Template: []string{"spec", "jobTemplate", "spec", "template"}, Controller: "cronjob-controller"},
	{Resource: schema.GroupVersionResource{Version: "v1", Resource: "replicationcontrollers"}, Kind: "ReplicationController", Template: specTemplate, Controller: "replication-controller"},
}

// WorkloadOf returns the row of a kind, or nil.
func WorkloadOf(kind schema.GroupKind) *Workload {
	for i, workload := range Workloads {
		if workload.Resource.Group == kind.Group && workload.Kind == kind.Kind {
			return &Workloads[i]
		}
	}
	return nil
}

// Requirements reads a workload's selector. It leaves a malformed one for the cluster to refuse.
func Requirements(selector fields.Map) labels.Requirements {
	var typed metav1.LabelSelector
	if plain := LabelSet(selector); len(plain) > 0 {
		typed.MatchLabels = plain // as in a ReplicationController
	} else if runtime.DefaultUnstructuredConverter.FromUnstructured(selector, &typed) != nil {
		return nil
	}
	parsed, err := metav1.LabelSelectorAsSelector(&typed)
	if err != nil {
		return nil
	}
	all, _ := parsed.Requirements()
	return all
}

// LabelSet returns the entries that are strings.
func LabelSet(entries fields.Map) labels.Set {
	set := labels.Set{}
	for key, value := range entries {
		if text, ok := value.(string); ok {
			set[key] = text
		}
	}
	return set
}
