// Package apis finds out how a server serves a resource. It asks group by group,
// so that one broken group does not hide the others, and since kcp has no
// aggregated discovery.
package apis

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube"
)

// API is one version of a resource, as one server serves it.
type API struct {
	metav1.APIResource
	Resource schema.GroupVersionResource
	// HasStatus and HasScale tell of the subresources.
	HasStatus, HasScale bool
}

// Watchable reports whether the resource can be listed and watched.
func (a API) Watchable() bool {
	return slices.Contains(a.Verbs, "list") && slices.Contains(a.Verbs, "watch")
}

// Survey is one look at a server: it reads each document once. It is not safe
// for concurrent use.
type Survey struct {
	client *kube.Client
	groups []metav1.APIGroup
	served map[schema.GroupVersion]versionResult
	strict bool
}

type versionResult struct {
	apis []API
	err  error
}

// LookStrictly starts a survey for a caller that acts on what is missing. To it, a
// version that the server lists, and answers with a 404, is unknown and not empty,
// unless its CRDs bear that out.
func LookStrictly(ctx context.Context, client *kube.Client) (*Survey, error) {
	survey, err := Look(ctx, client)
	if err == nil {
		survey.strict = true
	}
	return survey, err
}

// Look starts a survey.
func Look(ctx context.Context, client *kube.Client) (*Survey, error) {
	var list metav1.APIGroupList
	if err := client.GetPath(ctx, "/apis", &list); err != nil {
		return nil, err
	}
	if len(list.Groups) == 0 {
		return nil, errors.New("the server lists no API groups")
	}
	core := metav1.APIGroup{Versions: []metav1.GroupVersionForDiscovery{{Version: "v1"}}}
	return &Survey{client: client, groups: append([]metav1.APIGroup{core}, list.Groups...), served: map[schema.GroupVersion]versionResult{}}, nil
}

// Versions returns the versions in which a resource is served, the preferred
// one first. None is no error.
func (s *Survey) Versions(ctx context.Context, resource schema.GroupResource) ([]API, error) {
	return s.matching(ctx, resource.Group, func(api API) bool { return api.Name == resource.Resource })
}

// OfKind returns the resource of a kind, if it is served.
func (s *Survey) OfKind(ctx context.Context, kind schema.GroupVersionKind) ([]API, error) {
	return s.matching(ctx, kind.Group, func(api API) bool { return api.Kind == kind.Kind && api.Resource.Version == kind.Version })
}

func (s *Survey) matching(ctx context.Context, group string, match func(API) bool) ([]API, error) {
	served, err := s.group(ctx, group)
	if served = slices.DeleteFunc(served, func(api API) bool { return !match(api) }); len(served) > 0 {
		return served, nil
	}
	return nil, err
}

// All returns the preferred version of each resource. An error means that some
// are missing from the result.
func (s *Survey) All(ctx context.Context) ([]API, error) {
	var all []API
	var errs []error
	seen := map[schema.GroupResource]bool{}
	for _, group := range s.groups {
		served, err := s.group(ctx, group.Name)
		errs = append(errs, err)
		for _, api := range served {
			if resource := api.Resource.GroupResource(); !seen[resource] {
				seen[resource] = true
				all = append(all, api)
			}
		}
	}
	return all, errors.Join(errs...)
}

func (s *Survey) group(ctx context.Context, name string) ([]API, error) {
	index := slices.IndexFunc(s.groups, func(group metav1.APIGroup) bool { return group.Name == name })
	if index < 0 {
		return nil, nil
	}
	var served []API
	var errs []error
	// Servers list a group's versions in the order of preference.
	for _, version := range s.groups[index].Versions {
		gv := schema.GroupVersion{Group: name, Version: version.Version}
		result, ok := s.served[gv]
		if !ok {
			result.apis, result.err = s.read(ctx, gv)
			s.served[gv] = result
		}
		served, errs = append(served, result.apis...), append(errs, result.err)
	}
	return served, errors.Join(errs...)
}

// Path returns the URL path under which a group version is served.
func Path(gv schema.GroupVersion) string {
	if gv.Group == "" {
		return "/api/" + gv.Version
	}
	return "/apis/" + gv.String()
}

func (s *Survey) read(ctx context.Context, gv schema.GroupVersion) ([]API, error) {
	var list metav1.APIResourceList
	if err := s.client.GetPath(ctx, Path(gv), &list); err != nil {
		if apierrors.IsNotFound(err) && gv.Group != "" && (!s.strict || s.neverEstablished(ctx, gv)) {
			return nil, nil // its last CRD has just gone, or its first is not established
		}
		return nil, fmt.Errorf("discovering %s: %w", gv, err)
	}
	has := func(name string) bool {
		return slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == name })
	}
	var served []API
	for _, r := range list.APIResources {
		if !strings.Contains(r.Name, "/") {
			served = append(served, API{APIResource: r, Resource: gv.WithResource(r.Name), HasStatus: has(r.Name + "/status"), HasScale: has(r.Name + "/scale")})
		}
	}
	return served, nil
}

// Suggest returns the resource that a user probably meant by a name that is not
// served, such as deployments.apps for deploy, or "".
func (s *Survey) Suggest(ctx context.Context, name string) string {
	all, _ := s.All(ctx)
	word, _, _ := strings.Cut(strings.ToLower(name), ".")
	for _, api := range all {
		if word == api.Name || word == strings.ToLower(api.Kind) || slices.Contains(api.ShortNames, word) {
			return api.Resource.GroupResource().String()
		}
	}
	return ""
}

// Common returns the cluster's most preferred version that both sides serve.
func Common(cluster, workspace []API) (inCluster, inWorkspace API, ok bool) {
	for _, c := range cluster {
		for _, w := range workspace {
			if c.Resource == w.Resource {
				return c, w, true
			}
		}
	}
	return API{}, API{}, false
}

// VersionNames lists the versions for a message.
func VersionNames(served []API) string {
	var names []string
	for _, api := range served {
		names = append(names, api.Resource.Version)
	}
	return strings.Join(names, ", ")
}
