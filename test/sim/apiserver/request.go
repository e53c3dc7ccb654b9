package apiserver

import (
	"net/http"
	"net/url"
	"strings"
)

// Request is an HTTP request, with what its path names. Resource is empty for discovery.
type Request struct {
	*http.Request
	Key
	Subresource string

	query url.Values
}

// Parse reads a request's URL.
func Parse(request *http.Request) Request {
	r := Request{Request: request, query: request.URL.Query()}
	parts := strings.Split(strings.Trim(request.URL.Path, "/"), "/")
	prefix := len([]string{"apis", "group", "version"})
	if parts[0] == "api" {
		prefix--
	}
	parts = parts[min(prefix, len(parts)):]
	if len(parts) > 2 && parts[0] == Namespaces && parts[2] != "status" {
		r.Namespace, parts = parts[1], parts[2:]
	}
	parts = append(parts, "", "", "")
	r.Resource, r.Name, r.Subresource = parts[0], parts[1], parts[2]
	return r
}

func (r Request) String() string { return r.Method + " " + r.URL.RequestURI() }

// IsDiscovery reports whether it asks what the server serves.
func (r Request) IsDiscovery() bool { return r.Resource == "" }

// IsWrite reports whether it is anything but a GET.
func (r Request) IsWrite() bool { return r.Method != http.MethodGet }

// IsWatch reports whether it opens a watch.
func (r Request) IsWatch() bool { return r.query.Get("watch") == "true" }

// IsPagedList reports whether it lists in pages, as an informer does to fill its cache.
func (r Request) IsPagedList() bool { return r.query.Has("limit") }

// Query returns one parameter.
func (r Request) Query(name string) string { return r.query.Get(name) }
