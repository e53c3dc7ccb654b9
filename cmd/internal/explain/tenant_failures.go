package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/health"
	"github.com/wsync-dev/wsync/internal/stored/marks"
)

// This file finds what fails in the cluster, from statuses, mirrors and relayed Events.

// maxListed bounds the failures, and the other Warnings.
const maxListed = 5

// deadlineExceeded is the reason for which a Deployment gives up on a rollout.
const deadlineExceeded = "ProgressDeadlineExceeded"

var (
	podKind = schema.GroupKind{Kind: "Pod"}
	jobKind = schema.GroupKind{Group: "batch", Kind: "Job"}
)

func (d *diagnosis) checkFailures() {
	family := d.family()
	// A pod that has failed no longer matters once others have done its work.
	replaced := d.kind.RolledOut != nil && isWell(d.object) || d.kind.Run != nil && d.kind.Run.Succeeded(kube.StatusOf(d.object))
	var causes []string
	subjects := map[string][]string{}
	for _, obj := range family {
		isPod, phase := obj.GroupVersionKind().GroupKind() == podKind, corev1.PodPhase(fields.String(obj.Object, "status", "phase"))
		ended := isPod && (phase == corev1.PodFailed || phase == corev1.PodSucceeded)
		if isPod && !ended {
			d.countPod(obj)
		}
		if cause := d.failureOf(obj); cause != "" && (!ended || !replaced) {
			addOnce(&causes, cause)
			subjects[cause] = append(subjects[cause], describe(obj))
		}
	}
	for _, cause := range causes {
		who := subjects[cause][0]
		if more := len(subjects[cause]) - 1; more > 0 {
			who += fmt.Sprintf(" and %d more", more)
		}
		d.report.Failures = append(d.report.Failures, who+": "+cause)
	}
	if more := len(causes) - maxListed; more > 0 {
		d.report.Failures = append(d.report.Failures[:maxListed], fmt.Sprintf("and %d more", more))
	}
	unexplained := d.report.Pods == nil && len(d.report.Obstacles)+len(causes)+len(d.unread) == 0
	if unexplained && d.kind.RolledOut != nil && !isWell(d.object) {
		d.note("it is not ready, and the workspace shows none of its pods: they may be on their way, or the binding may have mirrors off")
	}
	d.addOtherWarnings(family)
}

// family returns the object, and then the mirrors whose owners lead to it.
func (d *diagnosis) family() []*unstructured.Unstructured {
	family, members := []*unstructured.Unstructured{d.object}, map[types.UID]bool{d.object.GetUID(): true}
	for grown := true; grown; {
		grown = false
		for _, mirror := range d.mirrors {
			owned := slices.ContainsFunc(mirror.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return members[owner.UID] })
			if owned && !members[mirror.GetUID()] {
				family, members[mirror.GetUID()], grown = append(family, mirror), true, true
			}
		}
	}
	return family
}

func (d *diagnosis) countPod(pod *unstructured.Unstructured) {
	d.report.Pods = cmp.Or(d.report.Pods, &PodCount{})
	d.report.Pods.Total++
	if isTrue(pod, "Ready") {
		d.report.Pods.Ready++
	}
}

// failureOf prefers an object's status, which is current, to its Events.
func (d *diagnosis) failureOf(obj *unstructured.Unstructured) string {
	if obj.GroupVersionKind().GroupKind() == podKind {
		if cause := podFailure(obj); cause != "" {
			return cause
		}
	}
	for _, bad := range [][2]string{{"PodScheduled", "False"}, {"ReplicaFailure", "True"}, {"Failed", "True"}, {"Succeeded", "False"}} {
		if condition := fields.Find(obj.Object, "type", bad[0], "status", "conditions"); fields.String(condition, "status") == bad[1] {
			return because(cmp.Or(fields.String(condition, "reason"), bad[0]), fields.String(condition, "message"))
		}
	}
	// To many operators, an object that is not progressing is at rest.
	if condition := fields.Find(obj.Object, "type", "Progressing", "status", "conditions"); fields.String(condition, "reason") == deadlineExceeded {
		return because(deadlineExceeded, fields.String(condition, "message"))
	}
	warnings := d.warningsAbout(obj)
	if i := slices.IndexFunc(warnings, isRelayed); i >= 0 && !isWell(obj) {
		return because(warnings[i].Reason, warnings[i].Message)
	}
	return ""
}

func podFailure(pod *unstructured.Unstructured) string {
	reported := kube.StatusOf(pod)
	if fields.String(reported, "phase") == string(corev1.PodSucceeded) {
		return "" // its sidecars are killed, and may end with any code
	}
	if reason := fields.String(reported, "reason"); reason != "" && fields.String(reported, "phase") == string(corev1.PodFailed) {
		return because(reason, fields.String(reported, "message"))
	}
	for _, container := range slices.Concat(fields.Objects(reported, "initContainerStatuses"), fields.Objects(reported, "containerStatuses")) {
		name, waiting := fields.String(container, "name"), fields.String(container, "state", "waiting", "reason")
		ended, last := fields.Object(container, "state", "terminated"), fields.Object(container, "lastState", "terminated")
		switch {
		case fields.Int(ended, "exitCode") != 0 && !kube.Terminating(pod) && marks.Annotation(pod, marks.Terminating) == "":
			return fmt.Sprintf("container %s ended with %s", name, describeExit(ended))
		case waiting == "CrashLoopBackOff" && last != nil:
			// Its message names the pod, and says less.
			return fmt.Sprintf("%s: container %s last ended with %s", waiting, name, describeExit(last))
		case health.CannotStart(container):
			return because(waiting, because("container "+name, fields.String(container, "state", "waiting", "message")))
		}
	}
	return ""
}

func describeExit(terminated fields.Map) string {
	return fmt.Sprintf("exit code %d (%s)", fields.Int(terminated, "exitCode"), cmp.Or(fields.String(terminated, "reason"), "no reason given"))
}

// isWell reports whether an object's status shows that its Warnings are past.
func isWell(obj *unstructured.Unstructured) bool {
	if obj.GroupVersionKind().GroupKind() == jobKind {
		// To kstatus a Job is current once it has started, even if it can make no pod.
		return fields.Int(obj.Object, "status", "active") > 0 || isTrue(obj, "Complete")
	}
	result, err := status.Compute(obj)
	return err == nil && result.Status == status.CurrentStatus
}

func (d *diagnosis) addOtherWarnings(family []*unstructured.Unstructured) {
	var shown []string
	// A controller that tries again names another pod in each message.
	seen := map[[2]string]bool{}
	for _, event := range d.warningsAbout(family...) {
		key := [2]string{string(event.InvolvedObject.UID), event.Reason}
		if seen[key] {
			continue
		}
		seen[key] = true
		if cause := because(event.Reason, event.Message); !d.told(event.Message) && !slices.Contains(shown, cause) && len(shown) < maxListed {
			shown = append(shown, cause)
			d.report.Warnings = append(d.report.Warnings, fmt.Sprintf("%s ago, %s/%s: %s",
				d.age(lastSeen(event)), strings.ToLower(event.InvolvedObject.Kind), event.InvolvedObject.Name, cause))
		}
	}
}

// warningsAbout returns the newest first.
func (d *diagnosis) warningsAbout(objects ...*unstructured.Unstructured) []corev1.Event {
	found := slices.DeleteFunc(slices.Clone(d.warnings), func(event corev1.Event) bool {
		return !slices.ContainsFunc(objects, func(obj *unstructured.Unstructured) bool { return obj.GetUID() == event.InvolvedObject.UID })
	})
	slices.SortStableFunc(found, func(a, b corev1.Event) int { return lastSeen(b).Compare(lastSeen(a)) })
	return found
}

func isRelayed(event corev1.Event) bool { return event.Labels[marks.Mirror] != "" }

func lastSeen(event corev1.Event) time.Time {
	if event.LastTimestamp.IsZero() {
		return event.CreationTimestamp.Time
	}
	return event.LastTimestamp.Time
}

func (d *diagnosis) age(at time.Time) string { return duration.HumanDuration(max(0, d.now.Sub(at))) }

func isTrue(obj *unstructured.Unstructured, condition string) bool {
	return fields.String(fields.Find(obj.Object, "type", condition, "status", "conditions"), "status") == "True"
}

// describe names an object as kubectl takes it.
func describe(obj *unstructured.Unstructured) string {
	return strings.ToLower(obj.GetKind()) + "/" + obj.GetName()
}

func because(what, detail string) string { return strings.TrimSuffix(what+": "+detail, ": ") }
