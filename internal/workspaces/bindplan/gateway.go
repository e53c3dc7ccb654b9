package bindplan

import (
	"errors"

	"github.com/wsync-dev/wsync/internal/workspaces/tunnel"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// setGateway turns the tunnel on. Without a URL, the binding keeps what it has.
func (p *Plan) setGateway(url, ca string) error {
	if url == "" {
		if ca != "" {
			return errors.New("a gateway's CA is given, but not its URL (--gateway)")
		}
		return nil
	}
	spec := &p.Binding.Spec
	if ca == "" && spec.Gateway != nil && spec.Gateway.URL == url {
		ca = spec.Gateway.CABundle
	}
	spec.Gateway = &v1alpha1.Gateway{URL: url, CABundle: ca}
	_, err := tunnel.TLSConfig(url, []byte(ca))
	return err
}
