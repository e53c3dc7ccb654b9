package transformations

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/stored/naming"
)

// Object is a copy in the making. Plugins may change anything in it but its
// apiVersion, kind, name and namespace.
type Object struct {
	// Unstructured is the copy. Its namespace is the cluster's.
	*unstructured.Unstructured
	// Resource is the object's resource.
	Resource schema.GroupResource
	// WorkspaceNamespace is the original's namespace.
	WorkspaceNamespace string
	// ServiceAccount returns the workspace's ServiceAccount of that name in the
	// original's namespace, or nil. The result is read-only. The object is
	// transformed again when the account changes.
	ServiceAccount func(name string) *unstructured.Unstructured
	// Variables returns the values of the binding's variables, read-only. The object
	// is transformed again when they change. It is nil if Maker is set.
	Variables func() (map[string]string, error)
	// PodTemplatePaths locates the pod templates of a custom kind, in the notation
	// of the binding's podTemplates.
	PodTemplatePaths []string
	// Maker is set if the object is no copy, but a Pod that something in the cluster
	// is creating. It then may have no name yet.
	Maker *Maker
	// Namespaces are the workspace's. The agent and its commands always set it.
	Namespaces Namespaces
	// Network has the cluster's addresses. It is nil if Maker is set.
	Network Network
	// Applied is the copy that the cluster has now, read-only, or nil. That of a ConfigMap or Secret may lack its values.
	Applied *unstructured.Unstructured

	tokens   []Token
	warnings []string
}

// Namespaces tells of a workspace's namespaces. The object is transformed again when an answer changes.
type Namespaces interface {
	// InCluster returns the cluster's name for a namespace, which need not exist.
	// Given such a name, it returns that.
	InCluster(name string) string
	// Has reports whether the workspace has a namespace that can be synced. If Maker is set it is always true.
	Has(name string) bool
	// All returns the names of those, sorted. If Maker is set there are none.
	All() []string
}

// Network tells of a cluster's addresses. The object is transformed again when an answer changes.
type Network interface {
	// Ranges returns the nodes' addresses, and the ranges for pods and Services as far as the cluster's API has them.
	Ranges() ([]netip.Prefix, error)
	// PodAddresses returns those of the pods that run in the object's namespace.
	PodAddresses() ([]netip.Addr, error)
}

// Warn tells the tenant that the copy will not do all that the original asks for. Name
// the cause and the remedy. The copy is written all the same.
func (o *Object) Warn(format string, args ...any) {
	if message := fmt.Sprintf(format, args...); !slices.Contains(o.warnings, message) {
		o.warnings = append(o.warnings, message)
	}
}

// Warnings returns what plugins have warned of.
func (o *Object) Warnings() []string { return slices.Clone(o.warnings) }

// Maker is the controller that owns a Pod. It is zero for a Pod that has none.
type Maker struct {
	Kind schema.GroupKind
	Name string
}

// Pods returns the object's pod templates, or the object itself if it is a Pod.
// Each has the keys "metadata" and "spec", and edits to it change the object.
func (o *Object) Pods() []map[string]any {
	if find := kinds.For(o.Resource).Pod; find != nil {
		if pod := find(o.Object); pod != nil {
			return []map[string]any{pod}
		}
	}
	var pods []map[string]any
	for _, path := range o.PodTemplatePaths {
		pods = append(pods, fields.All(o.Object, strings.Split(path, ".")...)...)
	}
	return pods
}

// Token describes a token of one of the workspace's ServiceAccounts.
type Token struct {
	ServiceAccount string `json:"serviceAccount"`
	// Audience is empty for the workspace's own.
	Audience string `json:"audience,omitempty"`
	// Seconds is the lifetime to ask for.
	Seconds int64 `json:"seconds"`
}

// SecretName returns the name of the Secret in which the agent keeps the token,
// under the keys token, ca.crt, namespace and kubeconfig.
func (t Token) SecretName() string {
	return naming.TokenSecret(t.ServiceAccount, t.Audience, t.Seconds)
}

// NeedToken has the agent provide and renew a token, and returns the name of
// its Secret. The copy is not written before that Secret is.
func (o *Object) NeedToken(token Token) string {
	if !slices.Contains(o.tokens, token) {
		o.tokens = append(o.tokens, token)
	}
	return token.SecretName()
}

// Tokens returns the tokens that plugins have asked for.
func (o *Object) Tokens() []Token { return slices.Clone(o.tokens) }
