package kinds

import "github.com/wsync-dev/wsync/internal/kube/fields"

// These tell from an object's spec and status whether its roll-out is complete, as
// `kubectl rollout status` does once the generation has been observed.

func replicas(spec fields.Map) int64 {
	if spec["replicas"] == nil {
		return 1
	}
	return fields.Int(spec, "replicas")
}

func deploymentRolledOut(spec, status fields.Map) bool {
	updated := fields.Int(status, "updatedReplicas")
	return updated >= replicas(spec) && fields.Int(status, "replicas") <= updated && fields.Int(status, "availableReplicas") >= updated
}

func replicaSetRolledOut(spec, status fields.Map) bool {
	return fields.Int(status, "readyReplicas") >= replicas(spec)
}

func statefulSetRolledOut(spec, status fields.Map) bool {
	due := replicas(spec) - fields.Int(spec, "updateStrategy", "rollingUpdate", "partition")
	return replicaSetRolledOut(spec, status) && (fields.String(spec, "updateStrategy", "type") == "OnDelete" || fields.Int(status, "updatedReplicas") >= due)
}

func daemonSetRolledOut(_, status fields.Map) bool {
	desired := fields.Int(status, "desiredNumberScheduled")
	return fields.Int(status, "updatedNumberScheduled") >= desired && fields.Int(status, "numberAvailable") >= desired
}
