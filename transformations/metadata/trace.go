package metadata

import (
	"cmp"
	"strings"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/transformations"
)

// trace overwrites what is there, so that no pod can pass for another's.
func (m *metadata) trace(obj *transformations.Object, pod fields.Map) {
	kind, name := obj.GetKind(), cmp.Or(obj.GetName(), strings.TrimRight(obj.GetGenerateName(), "-."))
	if obj.Maker != nil && *obj.Maker != (transformations.Maker{}) {
		kind, name = obj.Maker.Kind.Kind, obj.Maker.Name
	}
	labels := fields.Ensure(pod, "metadata", "labels")
	labels[marks.Workspace] = naming.LabelValue(m.binding)
	labels[marks.Namespace] = naming.LabelValue(obj.WorkspaceNamespace)
	labels[marks.OwnerKind] = naming.LabelValue(kind)
	labels[marks.OwnerName] = naming.LabelValue(name)
}
