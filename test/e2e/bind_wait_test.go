package e2e

import (
	"net/http"
	"testing"

	"github.com/wsync-dev/wsync/test/testbed/proxy"
)

func TestBindWaitsForACRDThatExists(t *testing.T) {
	t.Parallel()
	w := newWidgets(t)
	tn := prepareTenant(t, setup{bindArgs: []string{"--resources", w.name()}})
	w.install(tn.c)
	// This is how a server answers until it has established a CRD.
	lagging := startProxy(t, tn.c.Endpoint)
	lagging.Set(proxy.Status(http.StatusNotFound), func(r proxy.Request) bool { return r.Path == "/apis/"+w.group+"/v1" }, proxy.First(3))
	check(t, tn.tryBind("--to-kubeconfig", lagging.Kubeconfig).Err())
	if hits := lagging.Hits(); hits != 3 {
		t.Errorf("bind met %d of the 3 answers that the kind is not served", hits)
	}
}
