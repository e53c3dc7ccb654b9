package world

import (
	"github.com/wsync-dev/wsync/internal/kube/apis"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
	"github.com/wsync-dev/wsync/test/sim/network"
)

// LateList holds back the lists that fill the caches of one resource from one host.
func LateList(host, resource string) network.Fault {
	return network.Fault{Effect: network.Late, Hits: func(r apiserver.Request) bool {
		return r.URL.Host == host && r.Resource == resource && r.IsPagedList()
	}}
}

// FailedDiscovery keeps one host from saying what it serves in a resource's group.
func FailedDiscovery(host, resource string) network.Fault {
	path := apis.Path(apiserver.Named(resource).GroupVersion())
	return network.Fault{Effect: network.Error, Hits: func(r apiserver.Request) bool { return r.URL.Host == host && r.URL.Path == path }}
}
