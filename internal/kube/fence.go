package kube

import (
	"context"
	"net"
	"net/http"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
)

// Fence stops the writes of a process that has lost the right to make them.
//
// A process can be frozen anywhere, and wake with requests that have already been
// let through. So writes travel on connections of their own, and the fence is
// asked again before each piece of a request is handed to the kernel.
type Fence struct {
	check func() error
	// dialer is the same for all clients, so that those of one server share connections.
	dialer *transport.DialHolder
}

// NewFence makes a fence that is open while check, which must be quick, returns nil.
func NewFence(check func() error) *Fence {
	f := &Fence{check: check}
	f.dialer = f.guard((&net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}).DialContext)
	return f
}

// divert gives writes connections of their own, behind the fence, and sends all else to reads.
func (f *Fence) divert(config *rest.Config, reads http.RoundTripper) (http.RoundTripper, error) {
	own, err := config.TransportConfig()
	if err != nil {
		return nil, err
	}
	if own.DialHolder == nil {
		own.DialHolder = f.dialer
	} else {
		own.DialHolder = f.guard(own.DialHolder.Dial)
	}
	// Innermost, so that it comes after any wait in the config's own wrappers.
	own.WrapTransport = transport.Wrappers(f.wrap, own.WrapTransport)
	writes, err := transport.New(own)
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		if request.Method == http.MethodGet {
			return reads.RoundTrip(request)
		}
		return writes.RoundTrip(request)
	}), err
}

func (f *Fence) wrap(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		if err := f.check(); err != nil {
			return nil, err
		}
		return next.RoundTrip(request)
	})
}

func (f *Fence) guard(dial func(ctx context.Context, network, address string) (net.Conn, error)) *transport.DialHolder {
	return &transport.DialHolder{Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return fencedConn{conn, f}, nil
	}}
}

type fencedConn struct {
	net.Conn
	fence *Fence
}

func (c fencedConn) Write(data []byte) (int, error) {
	if err := c.fence.check(); err != nil {
		_ = c.Close() // what was sent of a request must not be finished later
		return 0, err
	}
	return c.Conn.Write(data)
}
