package scheduling

import (
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/transformations"
)

var (
	daemonSet = schema.GroupKind{Group: "apps", Kind: "DaemonSet"}
	// evictionTaints, as NoExecute, only decide how long a pod stays on a sick node.
	evictionTaints = []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable}
	// daemonTaints are what the DaemonSet controller counts on its pods to tolerate.
	daemonTaints = []string{
		corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure, corev1.TaintNodePIDPressure,
		corev1.TaintNodeUnschedulable, corev1.TaintNodeNetworkUnavailable,
	}
)

// replaceTolerations leaves the binding's and, after them, the harmless ones.
func (s *scheduling) replaceTolerations(spec fields.Map, maker *transformations.Maker) {
	own := fields.Objects(spec, "tolerations")
	delete(spec, "tolerations")
	for _, toleration := range s.tolerations {
		fields.Append(spec, "tolerations", runtime.DeepCopyJSON(toleration))
	}
	for _, toleration := range own {
		configured := slices.ContainsFunc(s.tolerations, func(t fields.Map) bool { return reflect.DeepEqual(t, toleration) })
		if !configured && harmless(toleration, maker) {
			fields.Append(spec, "tolerations", toleration)
		}
	}
}

func harmless(toleration fields.Map, maker *transformations.Maker) bool {
	key := fields.String(toleration, "key")
	switch corev1.TaintEffect(fields.String(toleration, "effect")) {
	case corev1.TaintEffectNoExecute:
		return slices.Contains(evictionTaints, key)
	case corev1.TaintEffectNoSchedule:
		return maker != nil && maker.Kind == daemonSet && slices.Contains(daemonTaints, key)
	default:
		return false
	}
}

// addTolerations adds those for whose key the pod has none.
func (s *scheduling) addTolerations(spec fields.Map) {
	own := fields.Objects(spec, "tolerations")
	for _, toleration := range s.tolerations {
		key := fields.String(toleration, "key")
		if !slices.ContainsFunc(own, func(t fields.Map) bool { return fields.String(t, "key") == key }) {
			fields.Append(spec, "tolerations", runtime.DeepCopyJSON(toleration))
		}
	}
}
