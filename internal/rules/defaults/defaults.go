// Package defaults has the defaults that an imported schema gives to Kubernetes' own
// kinds, and takes out of an original what must not reach the cluster. A CRD stores
// nulls, and its defaults cannot depend on another field.
package defaults

import (
	"reflect"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

const (
	rolling = "RollingUpdate"
	// accountAlias is the old name of serviceAccountName.
	accountAlias = "serviceAccount"
)

// Undo edits body, which is a duplicate of an original.
func Undo(resource schema.GroupResource, body fields.Map) {
	resolveNulls(body)
	kind := table[resource.String()]
	if kind.podSpec == "" {
		return
	}
	if strategy := fields.Object(body, "spec", kind.strategy); strategy["type"] != rolling && strategy["type"] != nil &&
		reflect.DeepEqual(strategy["rollingUpdate"], kind.rollingUpdate) {
		delete(strategy, "rollingUpdate")
	}
	if fields.Int(body, "spec", "completions") == UnknownCompletions {
		fields.Remove(body, "spec", "completions")
	}
	pod := fields.Object(body, strings.Split(kind.podSpec, ".")...)
	if kind.hasSchemaDefaults(body, pod) {
		removeDefaults(body, For(resource))
	}
	if !kind.frozen && pod["serviceAccountName"] != nil && pod[accountAlias] == nil {
		// The cluster sets the alias to the name, and an absent name to the alias. By
		// owning the alias, the agent removes both when the tenant removes the name.
		pod[accountAlias] = ""
	}
}

// hasSchemaDefaults tells an imported schema's work from a typed server's, which plugins
// have always seen.
func (r row) hasSchemaDefaults(body, pod fields.Map) bool {
	if r.frozen {
		// A Job that is made from a CronJob has that one's pod defaults, but no generated label.
		labelled := fields.Bool(body, "spec", "manualSelector") || fields.Get(body, "spec", "template", "metadata", "labels", batchv1.JobNameLabel) != nil
		return !labelled || pod["schedulerName"] == nil
	}
	// To a client an empty alias is the same as none, and no typed server returns one.
	return pod[accountAlias] == ""
}

// removeDefaults leaves it to the cluster to give them again, after the plugins.
func removeDefaults(body fields.Map, defaults []Default) {
	for _, d := range defaults {
		if !d.staysBehind {
			continue
		}
		last := len(d.Path) - 1
		for _, parent := range fields.All(body, d.Path[:last]...) {
			if reflect.DeepEqual(parent[d.Path[last]], d.Value) {
				delete(parent, d.Path[last])
			}
		}
	}
}
