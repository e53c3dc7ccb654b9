// Package defaults takes out of an original the defaults that its schema has given it,
// and that Kubernetes would not have. A CRD's default cannot depend on another field.
package defaults

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

// Undo edits body, which is a duplicate of an original.
func Undo(resource schema.GroupResource, body fields.Map) {
	if strategy := fields.Object(body, "spec", "strategy"); resource.String() == "deployments.apps" && strategy["type"] == "Recreate" {
		delete(strategy, "rollingUpdate")
	}
}
