package apiserver

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/kube/jsonstream"
)

// Key names an object. Resource is the plural.
type Key struct{ Resource, Namespace, Name string }

func (k Key) String() string { return path.Join(k.Resource, k.Namespace, k.Name) }

// Compare orders keys as a server lists them.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Resource, other.Resource), cmp.Compare(k.Namespace, other.Namespace), cmp.Compare(k.Name, other.Name))
}

// Object is one version of a stored object. Versions share parts of their content, so nobody
// may edit it. The methods that read metadata take a nil object.
type Object struct {
	Key
	UID     string
	Content fields.Map

	encoded []byte
}

func (o *Object) metadata() fields.Map {
	if o == nil {
		return nil
	}
	return fields.Object(o.Content, "metadata")
}

// Label returns one label, or "".
func (o *Object) Label(key string) string { return fields.String(o.metadata(), "labels", key) }

// Annotation returns one annotation, or "".
func (o *Object) Annotation(key string) string {
	return fields.String(o.metadata(), "annotations", key)
}

// Version returns the resourceVersion.
func (o *Object) Version() string { return fields.String(o.metadata(), "resourceVersion") }

// Generation returns metadata.generation.
func (o *Object) Generation() int64 { return fields.Int(o.metadata(), "generation") }

// Terminating reports whether the object has a deletionTimestamp.
func (o *Object) Terminating() bool { return o.metadata()["deletionTimestamp"] != nil }

// Live reports whether the object exists, and is not terminating.
func (o *Object) Live() bool { return o != nil && !o.Terminating() }

// Finalizers returns a list that the caller may edit.
func (o *Object) Finalizers() []any { return slices.Clone(fields.List(o.metadata(), "finalizers")) }

// HasFinalizer reports whether the object has one of that name.
func (o *Object) HasFinalizer(name string) bool {
	return slices.Contains(fields.List(o.metadata(), "finalizers"), any(name))
}

// Owners returns the ownerReferences.
func (o *Object) Owners() []fields.Map { return fields.Objects(o.metadata(), "ownerReferences") }

// OwnerKey returns the key of what one of the object's references names.
func (o *Object) OwnerKey(owner fields.Map) Key {
	resource := OfKind(fields.String(owner, "kind"))
	if !resource.Namespaced {
		return Key{resource.Resource, "", fields.String(owner, "name")}
	}
	return Key{resource.Resource, o.Namespace, fields.String(owner, "name")}
}

// Unstructured returns a view of the content, or nil.
func (o *Object) Unstructured() *unstructured.Unstructured {
	if o == nil {
		return nil
	}
	return &unstructured.Unstructured{Object: o.Content}
}

// JSON returns the content as the server sends it.
func (o *Object) JSON() []byte {
	if o.encoded == nil {
		o.encoded = encode(o.Content)
	}
	return o.encoded
}

func encode(value any) []byte {
	encoded, err := jsonstream.Encode(value)
	if err != nil {
		panic(fmt.Sprintf("%v is not JSON: %v", value, err))
	}
	return encoded
}

// editable returns content with its top level and its metadata duplicated.
func editable(content fields.Map) (duplicate, metadata fields.Map) {
	duplicate, metadata = maps.Clone(content), maps.Clone(fields.Object(content, "metadata"))
	if metadata == nil {
		metadata = fields.Map{}
	}
	duplicate["metadata"] = metadata
	return duplicate, metadata
}

// Timestamp spells a time as objects do.
func Timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
