package gateway

import (
	"mime"
	"net/http"
	"slices"
	"strings"

	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/workspaces/tunnel"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

type routeKind string

const (
	toWorkspace routeKind = "workspace"
	toMerge     routeKind = "patch"
	toPod       routeKind = "pod"
	toTunnel    routeKind = "tunnel"
)

// route is what a request asks for. All that is not plainly the gateway's business goes
// to the workspace, which grants nothing that the caller could not get there.
type route struct {
	kind routeKind
	// prefix is /clusters/PATH, or empty.
	prefix      string
	object      kube.Ref
	subresource string
}

// name labels the metrics.
func (r route) name() string {
	if r.kind == toPod {
		return r.subresource
	}
	return string(r.kind)
}

func routeOf(request *http.Request) route {
	prefix, path, valid := splitWorkspace(request.URL.Path)
	if !valid {
		return route{kind: toWorkspace}
	}
	if target, ok := strings.CutPrefix(path, tunnel.PathPrefix); ok {
		return route{kind: toTunnel, prefix: prefix, object: kube.Ref{Resource: v1alpha1.SyncTargets, Name: target}}
	}
	object, subresource := parseObject(path)
	switch {
	case object.Name == "":
	case object.Resource == kube.Pods && object.Namespace != "" && tunnel.Subresource(subresource).Carried():
		return route{toPod, prefix, object, subresource}
	case isStrategic(request) && kinds.ImportedByKCP(object.Resource.GroupResource()) && (subresource == "" || subresource == "status"):
		return route{toMerge, prefix, object, subresource}
	}
	return route{kind: toWorkspace}
}

func isStrategic(request *http.Request) bool {
	if request.Method != http.MethodPatch {
		return false
	}
	// The type is good even if its parameters are not, and a server ignores those.
	contentType, _, _ := mime.ParseMediaType(strings.Split(request.Header.Get("Content-Type"), ";")[0])
	return contentType == string(types.StrategicMergePatchType)
}

func splitWorkspace(path string) (prefix, rest string, valid bool) {
	after, found := strings.CutPrefix(path, "/clusters/")
	if !found {
		return "", path, true
	}
	name, rest, _ := strings.Cut(after, "/")
	workspace, valid := logicalcluster.NewValidatedPath(name)
	return workspace.RequestPath(), "/" + rest, valid && workspace != logicalcluster.Wildcard
}

// parseObject reads the path of one object. For any other, the name is empty.
func parseObject(path string) (object kube.Ref, subresource string) {
	parts := strings.Split(strings.Trim(path, "/"), "/")
	switch {
	case slices.ContainsFunc(parts, func(part string) bool { return part == "" || part == "." || part == ".." }):
		return kube.Ref{}, ""
	case len(parts) > 2 && parts[0] == "api":
		object.Resource, parts = schema.GroupVersionResource{Version: parts[1]}, parts[2:]
	case len(parts) > 3 && parts[0] == "apis":
		object.Resource, parts = schema.GroupVersionResource{Group: parts[1], Version: parts[2]}, parts[3:]
	default:
		return kube.Ref{}, ""
	}
	if len(parts) > 2 && parts[0] == "namespaces" {
		object.Namespace, parts = parts[1], parts[2:]
	}
	if len(parts) < 2 || len(parts) > 3 {
		return kube.Ref{}, ""
	}
	object.Resource.Resource, object.Name = parts[0], parts[1]
	return object, strings.Join(parts[2:], "")
}
