package kube

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"
)

// The server here only counts: what is tested is which bytes leave the client.
func TestFenceHoldsWhereverARequestWasFrozen(t *testing.T) {
	for _, frozen := range []string{"nowhere", "before it began", "waiting for a slot", "with its connection in hand", "with its headers in a buffer"} {
		t.Run(frozen, func(t *testing.T) {
			var writes atomic.Int32
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Method != http.MethodGet {
					if writes.Add(1); r.Proto != "HTTP/2.0" {
						t.Errorf("a write came over %s", r.Proto)
					}
				}
				_, _ = io.WriteString(w, `{"apiVersion":"v1","kind":"ConfigMap"}`)
			}))
			server.EnableHTTP2 = true
			server.StartTLS()
			defer server.Close()

			var connected, lapsed atomic.Bool
			lapseAt := func(place string) {
				if place == frozen && connected.Load() {
					lapsed.Store(true)
				}
			}
			config := &rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true}}
			config.Wrap(func(next http.RoundTripper) http.RoundTripper {
				return roundTripper(func(request *http.Request) (*http.Response, error) {
					lapseAt("waiting for a slot")
					return next.RoundTrip(request.WithContext(httptrace.WithClientTrace(request.Context(), &httptrace.ClientTrace{
						GotConn:          func(httptrace.GotConnInfo) { lapseAt("with its connection in hand") },
						WroteHeaderField: func(string, []string) { lapseAt("with its headers in a buffer") },
					})))
				})
			})
			client, err := NewFenced(config, NewFence(func() error {
				if lapsed.Load() {
					return errors.New("lapsed")
				}
				return nil
			}))
			if err != nil {
				t.Fatal(err)
			}
			ref := Ref{ConfigMaps, "default", "cm"}
			if err := client.Annotate(t.Context(), ref, "key", "first"); err != nil {
				t.Fatal(err)
			}
			connected.Store(true)
			lapseAt("before it began")
			err = client.Annotate(t.Context(), ref, "key", "second")
			if _, err := client.Get(t.Context(), ref); err != nil {
				t.Errorf("reads should pass: %v", err)
			}
			server.CloseClientConnections()
			server.Close()
			if open := frozen == "nowhere"; (err == nil) != open || (writes.Load() == 2) != open {
				t.Errorf("%d writes arrived, and the second returned %v", writes.Load(), err)
			}
		})
	}
}
