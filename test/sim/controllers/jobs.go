package controllers

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
)

// syncJob runs one pod, with no second try. Like Kubernetes, it makes the pod before it writes a status.
func (m *manager) syncJob(job *object) error {
	status, pods := fields.Object(job.Content, "status"), m.owned(job, apiserver.Pods)
	now := apiserver.Timestamp(time.Now())
	end := func(count string, types ...string) error {
		var conditions []any
		for _, kind := range types {
			conditions = append(conditions, fields.Map{"type": kind, "status": "True", "lastTransitionTime": now})
		}
		return m.setStatus(job, fields.Map{"startTime": status["startTime"], count: int64(1), "conditions": conditions})
	}
	switch {
	case job.Terminating():
	case status["conditions"] != nil:
		return m.expire(job)
	case status["startTime"] == nil && len(pods) == 0:
		return m.makePod(job, m.generateName(job), nil)
	case status["startTime"] == nil:
		return m.setStatus(job, fields.Map{"startTime": now, "active": int64(1)})
	case len(pods) > 0 && phaseOf(pods[0]) == "Succeeded":
		return end("succeeded", "SuccessCriteriaMet", "Complete")
	case len(pods) == 0 || ended(pods[0]):
		return end("failed", "FailureTarget", "Failed")
	}
	return nil
}

// expire is the controller of ttlSecondsAfterFinished.
func (m *manager) expire(job *object) error {
	seconds, expires := fields.Get(job.Content, "spec", "ttlSecondsAfterFinished").(int64)
	finished, err := time.Parse(time.RFC3339, fields.String(fields.Objects(job.Content, "status", "conditions")[0], "lastTransitionTime"))
	if err != nil || !expires {
		return err
	}
	if left := time.Until(finished.Add(time.Duration(seconds) * time.Second)); left > 0 {
		m.enqueueAfter(left, job.Key)
		return nil
	}
	return m.Delete(job, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationForeground)})
}
