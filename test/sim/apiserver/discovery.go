package apiserver

import (
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"
)

// documents has the answers to discovery, by path.
var documents = sync.OnceValue(func() map[string][]byte {
	var groups metav1.APIGroupList
	lists := map[string]*metav1.APIResourceList{}
	for _, r := range Resources {
		path := "/apis/" + r.APIVersion()
		if r.Group == "" {
			path = "/api/v1"
		}
		if lists[path] == nil {
			lists[path] = &metav1.APIResourceList{GroupVersion: r.APIVersion()}
			if served := (metav1.GroupVersionForDiscovery{GroupVersion: r.APIVersion(), Version: r.Version}); r.Group != "" {
				groups.Groups = append(groups.Groups, metav1.APIGroup{Name: r.Group, Versions: []metav1.GroupVersionForDiscovery{served}, PreferredVersion: served})
			}
		}
		add := func(name string, verbs ...string) {
			lists[path].APIResources = append(lists[path].APIResources, metav1.APIResource{Name: name, Kind: r.Kind, Namespaced: r.Namespaced, Verbs: verbs})
		}
		add(r.Resource, "create", "delete", "get", "list", "patch", "update", "watch")
		if r.HasStatus {
			add(r.Resource+"/status", "patch", "update")
		}
		if r.HasScale {
			add(r.Resource + "/scale")
		}
	}
	documents := map[string][]byte{"/apis": encode(groups), "/version": encode(version.Info{Major: "1", Minor: "34", GitVersion: "v1.34.0"})}
	for path, list := range lists {
		documents[path] = encode(list)
	}
	return documents
})
