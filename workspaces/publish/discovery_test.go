package publish

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/wsync-dev/wsync/internal/workspaces/kcp"
	"github.com/wsync-dev/wsync/internal/workspaces/setup"
)

// The server here only lags, which a real kcp does too rarely for a test.
func TestDiscoveryOfANewWorkspaceIsGivenTime(t *testing.T) {
	var looks atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply := `{"kind":"APIVersions","versions":["v1"]}`
		switch {
		case r.URL.Path == "/apis" && looks.Add(1) < 3:
			reply = `{"kind":"APIGroupList","groups":[{"name":"batch","versions":[{"groupVersion":"batch/v1","version":"v1"}]}]}`
		case r.URL.Path == "/apis":
			reply = `{"kind":"APIGroupList","groups":[{"name":"tenancy.kcp.io","versions":[{"groupVersion":"tenancy.kcp.io/v1alpha1","version":"v1alpha1"}]}]}`
		case r.URL.Path == "/apis/tenancy.kcp.io/v1alpha1":
			reply = `{"kind":"APIResourceList","groupVersion":"tenancy.kcp.io/v1alpha1","resources":[{"name":"workspacetypes","kind":"WorkspaceType"}]}`
		}
		_, _ = io.WriteString(w, reply)
	}))
	defer server.Close()
	provider, err := setup.Reach(t.Context(), &rest.Config{Host: server.URL}, "workspace")
	if err != nil {
		t.Fatal(err)
	}
	p := &publication{provider: provider}
	if served, err := p.providerServes(t.Context(), kcp.APIExports); served || err != nil || looks.Load() != 1 {
		t.Errorf("APIExports: got %t and %v after %d looks, want a quick no", served, err, looks.Load())
	}
	if served, err := p.providerServes(t.Context(), kcp.WorkspaceTypes); !served || err != nil {
		t.Errorf("WorkspaceTypes: got %t and %v after %d looks", served, err, looks.Load())
	}
}
