package identity

import (
	"fmt"
	"slices"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/stored/naming"
)

// This file is about the containers that an operator adds to its pods, and that
// report to it through the cluster's API.

const clusterVolumeName = naming.ClusterTokenVolume

// splitContainers sets apart the containers that have one of the names.
func splitContainers(spec fields.Map, names []string) (named, others []fields.Map) {
	for _, container := range fields.Containers(spec) {
		if slices.Contains(names, fields.String(container, "name")) {
			named = append(named, container)
		} else {
			others = append(others, container)
		}
	}
	return named, others
}

// reserveClusterVolume frees the volume's name, and keeps the others from mounting it.
func reserveClusterVolume(spec fields.Map, others []fields.Map) error {
	for _, container := range others {
		if fields.Find(container, "name", clusterVolumeName, "volumeMounts") != nil {
			return fmt.Errorf("container %q mounts the cluster's token, which the binding does not allow (clusterContainers)", fields.String(container, "name"))
		}
	}
	fields.DeleteItems(spec, "volumes", func(volume fields.Map) bool { return fields.String(volume, "name") == clusterVolumeName })
	return nil
}

// mountClusterToken gives the containers what the cluster's admission gives to all
// of an ordinary pod's.
func mountClusterToken(spec fields.Map, containers []fields.Map) {
	fields.Append(spec, "volumes", fields.Map{"name": clusterVolumeName, "projected": fields.Map{
		"defaultMode": readable,
		"sources": []any{
			fields.Map{"serviceAccountToken": fields.Map{"path": "token", "expirationSeconds": int64(defaultTokenSeconds)}},
			fields.Map{"configMap": fields.Map{"name": clusterRootCA, "items": []any{fields.Map{"key": "ca.crt", "path": "ca.crt"}}}},
			fields.Map{"downwardAPI": fields.Map{"items": []any{fields.Map{"path": "namespace", "fieldRef": fields.Map{"fieldPath": namespaceField}}}}},
		},
	}})
	mountAtTokenPath(containers, clusterVolumeName)
}
