package traffic

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/test/faults/history"
)

// JobStall is how long the cluster's Job controller waits on a pod that it made for an earlier Job
// of the same name. It makes none for the new one meanwhile, and afterwards only once that changes.
const JobStall = 5 * time.Minute

// wakeStalledJobs clears a count in their status, which the controller then writes again.
func (t *Traffic) wakeStalledJobs(ctx context.Context) error {
	jobs := t.inCluster(history.Ref{Resource: history.Jobs, Namespace: t.Main})
	list, err := jobs.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, job := range list.Items {
		status, _, _ := unstructured.NestedMap(job.Object, "status")
		if time.Since(job.GetCreationTimestamp().Time) < JobStall || status["active"] != nil || status["conditions"] != nil {
			continue
		}
		t.Log.Printf("wake the controller of jobs/%s", job.GetName())
		_, err := jobs.Patch(ctx, job.GetName(), types.MergePatchType, []byte(`{"status": {"ready": null}}`), metav1.PatchOptions{}, "status")
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}
