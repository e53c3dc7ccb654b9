package render

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/transformations"
)

// PodInput is a Pod that something in the cluster is creating.
type PodInput struct {
	// Pod is used up.
	Pod                *unstructured.Unstructured
	WorkspaceNamespace string
	Maker              transformations.Maker
	ServiceAccount     func(name string) *unstructured.Unstructured
	// Namespaces can tell only of the cluster's side.
	Namespaces Namespaces
}

// Pod runs the plugins on a Pod that is no copy.
func (r *Renderer) Pod(in PodInput) (*unstructured.Unstructured, error) {
	// The server's admission runs again afterwards, and puts back what is still due.
	if err := kinds.For(kinds.Pods).Prepare(in.Pod.Object, in.Pod); err != nil {
		return nil, err
	}
	// Operators hand a copy's labels down, and may select by them. Only another binding's is wrong.
	if marks.Label(in.Pod, marks.Binding) != r.Binding.Name {
		fields.Remove(in.Pod.Object, "metadata", "labels", marks.Binding)
	}
	obj := &transformations.Object{
		Unstructured: in.Pod, Resource: kinds.Pods, WorkspaceNamespace: in.WorkspaceNamespace,
		ServiceAccount: in.ServiceAccount, Maker: &in.Maker, Namespaces: r.namespaces(in.Namespaces),
	}
	if err := r.transform(obj, nil); err != nil {
		return nil, err
	}
	fields.Set(obj.Object, "true", "metadata", "annotations", marks.Admitted)
	if markTokens(obj.Unstructured, obj.Tokens()) {
		fields.Set(obj.Object, r.Binding.Name, "metadata", "labels", marks.NeedsTokens)
	}
	return obj.Unstructured, nil
}

// markTokens lists the tokens on obj, and reports whether there are any.
func markTokens(obj *unstructured.Unstructured, tokens []transformations.Token) bool {
	if len(tokens) > 0 {
		encoded, _ := json.Marshal(tokens) // strings and numbers cannot fail
		fields.Set(obj.Object, string(encoded), "metadata", "annotations", marks.Tokens)
	}
	return len(tokens) > 0
}

// DescribeAccount returns the value of marks.DefaultAccount. account may be nil.
func DescribeAccount(account *unstructured.Unstructured) string {
	settings := fields.Map{}
	for _, field := range []string{"automountServiceAccountToken", "imagePullSecrets"} {
		if account != nil && account.Object[field] != nil {
			settings[field] = account.Object[field]
		}
	}
	if len(settings) == 0 {
		return ""
	}
	encoded, _ := json.Marshal(settings) // what was decoded from JSON cannot fail
	return string(encoded)
}

// DefaultAccount reads it back from a mapped namespace.
func DefaultAccount(mapped *unstructured.Unstructured) *unstructured.Unstructured {
	account := &unstructured.Unstructured{Object: fields.Map{}}
	_ = json.Unmarshal([]byte(marks.Annotation(mapped, marks.DefaultAccount)), &account.Object) // none, if it is missing
	return account
}
