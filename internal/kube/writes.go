package kube

import (
	"net/http"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
)

// Writes says how a client's writes travel. With the zero value, they go as its reads do.
type Writes struct {
	// Fence, if set, is what they must pass.
	Fence *Fence
	// Near is for a server to which connections are cheap. Each write in flight then has
	// one of its own, over HTTP/1.1, which costs both ends less CPU than a stream of HTTP/2.
	Near bool
}

// New makes a client. It sends nothing yet.
func (w Writes) New(config *rest.Config) (*Client, error) { return newClient(config, w) }

// divert gives writes connections of their own, and sends all else to reads.
func (w Writes) divert(config *rest.Config, reads http.RoundTripper) (http.RoundTripper, error) {
	own, err := config.TransportConfig()
	if err != nil {
		return nil, err
	}
	if w.Near {
		own.TLS.NextProtos = []string{"http/1.1"}
	}
	if w.Fence != nil {
		w.Fence.enclose(own)
	}
	writes, err := transport.New(own)
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		if request.Method == http.MethodGet {
			return reads.RoundTrip(request)
		}
		return writes.RoundTrip(request)
	}), err
}
