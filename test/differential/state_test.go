package differential

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/wsync-dev/wsync/test/testbed"
)

// stateResources returns all that a cluster keeps in a namespace, but for Events, which depend on timing.
func stateResources(cluster *testbed.Endpoint) (resources []schema.GroupVersionResource, err error) {
	lists, err := cluster.Client.Discovery().ServerPreferredNamespacedResources()
	if err != nil {
		return nil, err
	}
	listable, err := discovery.GroupVersionResources(discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list"}}, lists))
	for resource := range listable {
		if resource.Resource != "events" {
			resources = append(resources, resource)
		}
	}
	return resources, err
}

// readState returns a line for each field, by Kind/name. Objects whose names are masked alike share an entry.
func readState(ctx context.Context, e *testbed.Endpoint, resources []schema.GroupVersionResource, namespace string) (map[string][]string, error) {
	state := map[string][]string{}
	for _, resource := range resources {
		list, err := e.Dynamic.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{})
		if apierrors.IsNotFound(err) { // what a workspace does not serve, it does not have
			continue
		} else if err != nil {
			return nil, err
		}
		for _, obj := range list.Items {
			name := masked(obj.GetKind() + "/" + obj.GetName())
			state[name] = append(state[name], fieldsOf(&obj)...)
			slices.Sort(state[name])
		}
	}
	return state, nil
}

// varying are the fields whose values differ between two runs on a cluster, and that no mask can know by their form.
var varying = []string{
	"metadata.resourceVersion", "metadata.generation",
	"metadata.labels.createdAt", "metadata.labels.modifiedAt", "data.release", // of Helm's record
	"data.ca.crt",
}

func fieldsOf(obj *unstructured.Unstructured) (lines []string) {
	obj.SetManagedFields(nil) // as kubectl does
	// Whether an update of endpoints has this depends on which event their controller saw last.
	annotations := obj.GetAnnotations()
	delete(annotations, corev1.EndpointsLastChangeTriggerTime)
	if len(annotations) == 0 {
		annotations = nil
	}
	obj.SetAnnotations(annotations)
	generation := fmt.Sprint(obj.GetGeneration())
	walk("", obj.Object, func(path, value string) {
		switch {
		case slices.Contains(varying, path):
			value = "VARIES"
		case strings.HasSuffix(path, ".observedGeneration") && value == generation:
			value = "CURRENT"
		}
		lines = append(lines, masked(path+": "+value))
	})
	return lines
}

// walk visits the leaves of decoded JSON.
func walk(path string, value any, visit func(path, value string)) {
	switch value := value.(type) {
	case map[string]any:
		if len(value) == 0 {
			visit(path, "{}")
		}
		for key, item := range value {
			walk(strings.TrimPrefix(path+"."+key, "."), item, visit)
		}
	case []any:
		if len(value) == 0 {
			visit(path, "[]")
		}
		for i, item := range value {
			walk(fmt.Sprintf("%s[%s]", path, itemKey(item, i)), item, visit)
		}
	case nil:
		visit(path, "null")
	default:
		visit(path, fmt.Sprint(value))
	}
}

// itemKey names an item of a list, so that one more item does not make all later ones differ.
// Endpoints have no name, and come in any order.
func itemKey(item any, index int) string {
	fields, _ := item.(map[string]any)
	for _, key := range []string{"name", "type"} {
		if name, ok := fields[key].(string); ok && name != "" {
			return name
		}
	}
	if fields["targetRef"] != nil {
		name, _, _ := unstructured.NestedString(fields, "targetRef", "name")
		return name
	}
	return fmt.Sprint(index)
}
