// Package kube is a thin client for one API server, workspace or cluster. It
// speaks only JSON, which is all that imported kinds can be served in.
package kube

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/wsync-dev/wsync/internal/kube/jsonstream"
	"github.com/wsync-dev/wsync/internal/program/schedule"
)

// The built-in resources that wsync itself works with.
var (
	Namespaces      = schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}
	Secrets         = schema.GroupVersionResource{Version: "v1", Resource: "secrets"}
	ConfigMaps      = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}
	ServiceAccounts = schema.GroupVersionResource{Version: "v1", Resource: "serviceaccounts"}
	Pods            = schema.GroupVersionResource{Version: "v1", Resource: "pods"}
	Services        = schema.GroupVersionResource{Version: "v1", Resource: "services"}
	Events          = schema.GroupVersionResource{Version: "v1", Resource: "events"}
	Autoscalers     = schema.GroupVersionResource{Group: "autoscaling", Version: "v2", Resource: "horizontalpodautoscalers"}
	Leases          = schema.GroupVersionResource{Group: "coordination.k8s.io", Version: "v1", Resource: "leases"}
	CRDs            = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	LogicalClusters = schema.GroupVersionResource{Group: "core.kcp.io", Version: "v1alpha1", Resource: "logicalclusters"}
)

// RequestTimeout bounds every request but a watch or a list, so that a stalled
// server cannot hold on to a worker.
const RequestTimeout = 20 * time.Second

const listTimeout = 3 * RequestTimeout

var errNoName = errors.New("name is required")

// Client talks to one API server.
type Client struct {
	// Host is the server's URL.
	Host    string
	Dynamic dynamic.Interface
	// Metadata lists, finds and watches only the metadata of objects.
	Metadata *Client
	// Scheduler is nil outside the simulator. It is here for code that has no context.
	Scheduler *schedule.Scheduler
	raw       *rest.RESTClient
	// omitted is the path of what is left out of each object that arrives, or nil.
	omitted []string
}

var managedFields = []string{"metadata", "managedFields"}

// WithoutManagedFields returns a client whose objects arrive without those, which take as long to decode as all the rest.
func (c *Client) WithoutManagedFields() *Client {
	lean := *c
	lean.omitted = managedFields
	return &lean
}

// New makes a client. It sends nothing yet.
func New(config *rest.Config) (*Client, error) { return NewFenced(config, nil) }

// NewFenced is New for a client whose writes must pass a fence, unless that is nil.
func NewFenced(config *rest.Config, fence *Fence) (*Client, error) {
	config = dynamic.ConfigFor(config)
	config.GroupVersion = nil
	config.WarningHandlerWithContext = warningCollector{}
	if config.QPS == 0 && config.RateLimiter == nil {
		config.QPS = -1
	}
	transport, err := rest.TransportFor(config)
	if err == nil && fence != nil {
		transport, err = fence.divert(config, transport)
	}
	if err != nil {
		return nil, err
	}
	client, err := over(config, transport)
	if err != nil {
		return nil, err
	}
	client.Metadata, err = over(config, metadataOnly(transport))
	return client, err
}

func over(config *rest.Config, transport http.RoundTripper) (*Client, error) {
	raw, err := rest.UnversionedRESTClientForConfigAndClient(config, &http.Client{Transport: transport, Timeout: config.Timeout})
	if err != nil {
		return nil, err
	}
	return &Client{Host: config.Host, Dynamic: dynamic.New(raw), raw: raw}, nil
}

// ScheduleBy sets Scheduler, before the client is first used.
func (c *Client) ScheduleBy(s *schedule.Scheduler) { c.Scheduler, c.Metadata.Scheduler = s, s }

// Ref addresses one object, or with no name a collection.
type Ref struct {
	Resource        schema.GroupVersionResource
	Namespace, Name string
}

// RefTo addresses obj.
func RefTo(resource schema.GroupVersionResource, obj metav1.Object) Ref {
	return Ref{resource, obj.GetNamespace(), obj.GetName()}
}

func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Resource.GroupResource().String() + " " + r.Name
	}
	return r.Resource.GroupResource().String() + " " + r.Namespace + "/" + r.Name
}

// Get reads one object.
func (c *Client) Get(ctx context.Context, ref Ref) (*unstructured.Unstructured, error) {
	return c.exchange(ctx, http.MethodGet, ref, &metav1.GetOptions{}, func(*rest.Request) {})
}

// exchange sends a request about one object, and returns the object in the reply.
func (c *Client) exchange(ctx context.Context, method string, ref Ref, options runtime.Object, complete func(*rest.Request), subresource ...string) (*unstructured.Unstructured, error) {
	if ref.Name == "" {
		return nil, errNoName
	}
	return c.send(ctx, method, ref, options, complete, subresource...)
}

func (c *Client) send(ctx context.Context, method string, ref Ref, options runtime.Object, complete func(*rest.Request), subresource ...string) (*unstructured.Unstructured, error) {
	request, err := c.request(method, ref, options, subresource...)
	if err != nil {
		return nil, err
	}
	complete(request)
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	return c.readObject(request.Do(ctx))
}

// Find reads one object, and returns nil only if the server vouches that there
// is none. It lists by name, because a 404 may just as well come from a proxy,
// a missing API or an inactive workspace.
func (c *Client) Find(ctx context.Context, ref Ref) (*unstructured.Unstructured, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	list, err := c.List(ctx, ref, metav1.ListOptions{FieldSelector: NameSelector(ref.Name)})
	if err != nil || len(list.Items) == 0 {
		return nil, err
	}
	return &list.Items[0], nil
}

// NameSelector is the field selector for one name.
func NameSelector(name string) string {
	return fields.OneTermEqualSelector("metadata.name", name).String()
}

// List reads a collection. A reply that is no list is an error, not an empty list.
func (c *Client) List(ctx context.Context, ref Ref, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	request, err := c.collection(ref, options)
	if err != nil {
		return nil, err
	}
	body, err := readBody(request.Do(ctx))
	if err != nil {
		return nil, err
	}
	list := &unstructured.UnstructuredList{}
	metadata, err := c.readList(bytes.NewReader(body), ref, func(obj *unstructured.Unstructured) error {
		list.Items = append(list.Items, *obj)
		return nil
	})
	if err != nil {
		return nil, err
	}
	list.SetResourceVersion(metadata.ResourceVersion)
	list.SetContinue(metadata.Continue)
	return list, nil
}

// Create makes an object, or with a subresource posts to that.
func (c *Client) Create(ctx context.Context, ref Ref, obj *unstructured.Unstructured, subresource ...string) (*unstructured.Unstructured, error) {
	body, err := jsonstream.Encode(obj.Object)
	if err != nil {
		return nil, err
	}
	ref.Name = ""
	if len(subresource) > 0 {
		ref.Name = obj.GetName()
	}
	return c.send(ctx, http.MethodPost, ref, &metav1.CreateOptions{FieldValidation: metav1.FieldValidationIgnore}, func(request *rest.Request) {
		request.SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body)
	}, subresource...)
}

// Apply is a forced server-side apply.
func (c *Client) Apply(ctx context.Context, resource schema.GroupVersionResource, obj *unstructured.Unstructured, manager string) (*unstructured.Unstructured, error) {
	return c.Patch(ctx, RefTo(resource, obj), types.ApplyPatchType, obj.Object, applyOptions(manager))
}

// ApplyOver applies obj only if the server still has exactly current, or, where
// current is nil, nothing at all. Otherwise it fails with a conflict.
func (c *Client) ApplyOver(ctx context.Context, resource schema.GroupVersionResource, obj, current *unstructured.Unstructured, manager string) (*unstructured.Unstructured, error) {
	if current == nil {
		obj.SetResourceVersion(noVersion)
	} else {
		obj.SetResourceVersion(current.GetResourceVersion())
		obj.SetUID(current.GetUID())
	}
	return c.Apply(ctx, resource, obj, manager)
}

// Patch sends patch as JSON.
func (c *Client) Patch(ctx context.Context, ref Ref, kind types.PatchType, patch any, options metav1.PatchOptions, subresource ...string) (*unstructured.Unstructured, error) {
	body, err := jsonstream.Encode(patch)
	if err != nil {
		return nil, err
	}
	if options.FieldValidation == "" {
		// By default a server parses the body a second time, for warnings that nobody reads.
		options.FieldValidation = metav1.FieldValidationIgnore
	}
	return c.exchange(ctx, http.MethodPatch, ref, &options, func(request *rest.Request) {
		request.SetHeader("Content-Type", string(kind)).Body(body)
	}, subresource...)
}

// PatchMetadata merges into the metadata of obj, unless obj has changed since it
// was read. A nil value removes its key.
func (c *Client) PatchMetadata(ctx context.Context, resource schema.GroupVersionResource, obj metav1.Object, metadata map[string]any) (*unstructured.Unstructured, error) {
	metadata["resourceVersion"] = obj.GetResourceVersion()
	stored, err := c.Patch(ctx, RefTo(resource, obj), types.MergePatchType, map[string]any{"metadata": metadata}, metav1.PatchOptions{})
	return stored, c.confirmGone(ctx, resource, obj, err)
}

// ReplaceStatus replaces the whole status of obj, unless obj has changed since it
// was read, and cannot touch another field. Pass "status" if the kind has that
// subresource.
func (c *Client) ReplaceStatus(ctx context.Context, resource schema.GroupVersionResource, obj metav1.Object, status any, subresource ...string) (*unstructured.Unstructured, error) {
	stored, err := c.Replace(ctx, resource, obj, "/status", status, subresource...)
	return stored, c.confirmGone(ctx, resource, obj, err)
}

// Replace sets the field at a JSON pointer, unless obj has changed since it was read.
func (c *Client) Replace(ctx context.Context, resource schema.GroupVersionResource, obj metav1.Object, pointer string, value any, subresource ...string) (*unstructured.Unstructured, error) {
	return c.ReplaceEach(ctx, resource, obj, map[string]any{pointer: value}, subresource...)
}

// ReplaceEach is Replace for several fields, by their pointers.
func (c *Client) ReplaceEach(ctx context.Context, resource schema.GroupVersionResource, obj metav1.Object, values map[string]any, subresource ...string) (*unstructured.Unstructured, error) {
	type operation struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value any    `json:"value"`
	}
	operations := []operation{{"replace", "/metadata/resourceVersion", obj.GetResourceVersion()}}
	for _, pointer := range slices.Sorted(maps.Keys(values)) {
		operations = append(operations, operation{"add", pointer, values[pointer]})
	}
	return c.Patch(ctx, RefTo(resource, obj), types.JSONPatchType, operations, metav1.PatchOptions{}, subresource...)
}

// GetPath reads the JSON document at a path of the server.
func (c *Client) GetPath(ctx context.Context, path string, into any) error {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	body, err := readBody(c.raw.Get().AbsPath(path).SetHeader("Accept", runtime.ContentTypeJSON).Do(ctx))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(body, into); err != nil {
		return fmt.Errorf("the reply to GET %s is not what an API server sends: %w", path, err)
	}
	return nil
}

// ClusterID returns what tells a cluster from all others.
func (c *Client) ClusterID(ctx context.Context) (string, error) {
	namespace, err := c.Get(ctx, Ref{Resource: Namespaces, Name: metav1.NamespaceSystem})
	if err != nil {
		return "", c.Explain("cluster", err)
	}
	return string(namespace.GetUID()), nil
}

// Annotate sets an annotation, or removes it if value is empty.
func (c *Client) Annotate(ctx context.Context, ref Ref, key, value string) error {
	annotations := map[string]any{key: value}
	if value == "" {
		annotations[key] = nil
	}
	_, err := c.Patch(ctx, ref, types.MergePatchType, map[string]any{"metadata": map[string]any{"annotations": annotations}}, metav1.PatchOptions{})
	return err
}
