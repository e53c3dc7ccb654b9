package webhook

import (
	"reflect"
	"slices"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

// This file holds the pod of an old revision, as in a paused rollout, to today's policy.

// scheduledAlike reports whether a pod has the classes and the nodes that the copy's present
// template names. One that does not goes through the plugins as a whole.
func scheduledAlike(pod, template fields.Map) bool {
	for _, field := range []string{"runtimeClassName", "priorityClassName"} {
		if want := fields.String(template, field); want != "" && fields.String(pod, field) != want {
			return false
		}
	}
	for key, value := range fields.Object(template, "nodeSelector") {
		if fields.Get(pod, "nodeSelector", key) != value {
			return false
		}
	}
	return fields.String(pod, "nodeName") == fields.String(template, "nodeName")
}

// scheduling has the other fields that decide where a pod runs, each with those that admission derives from it.
var scheduling = map[string][]string{
	"affinity": nil, "nodeSelector": nil, "schedulerName": nil, "tolerations": nil, "topologySpreadConstraints": nil,
	"priorityClassName": {"priority", "preemptionPolicy"}, "runtimeClassName": {"overhead"},
}

// outdated names those in which a pod's revision differs from the present template.
func (o origin) outdated() (names []string) {
	for name := range scheduling {
		if !reflect.DeepEqual(o.revision[name], o.present[name]) {
			names = append(names, name)
		}
	}
	return names
}

// reschedule gives a pod's outdated fields the values in allowed, which policy has shaped. The
// rest stays as it is, since a second pass of the plugins may apply a patch twice.
func (o origin) reschedule(pod, allowed fields.Map) {
	tolerated := fields.Objects(pod, "tolerations")
	for _, name := range o.outdated() {
		if reflect.DeepEqual(pod[name], allowed[name]) {
			continue
		}
		for _, stale := range append([]string{name}, scheduling[name]...) {
			delete(pod, stale)
		}
		if allowed[name] != nil {
			pod[name] = allowed[name]
		}
	}
	// A patch of the whole copy may have added one, and is not applied to a Pod.
	for _, toleration := range tolerated {
		if tolerates(o.present, toleration) && !tolerates(pod, toleration) {
			fields.Append(pod, "tolerations", toleration)
		}
	}
}

func tolerates(spec, toleration fields.Map) bool {
	return slices.ContainsFunc(fields.Objects(spec, "tolerations"), func(other fields.Map) bool { return reflect.DeepEqual(other, toleration) })
}
