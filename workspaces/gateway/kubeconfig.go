package gateway

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/wsync-dev/wsync/internal/workspaces/connect"
	"github.com/wsync-dev/wsync/internal/workspaces/tunnel"
)

// KubeconfigOptions says how a kubeconfig reaches the gateway.
type KubeconfigOptions struct {
	// URL is the gateway's, without a path.
	URL string
	// CA, in PEM, verifies the gateway. If it is empty, the system's roots do.
	CA []byte
	// Namespace is that of the kubeconfig's context. It may be empty.
	Namespace string
}

// Kubeconfig returns a kubeconfig that reaches a workspace as direct does, but through
// the gateway. It contacts no server.
func Kubeconfig(direct *rest.Config, options KubeconfigOptions) (kubeconfig []byte, warnings []string, err error) {
	if _, err := tunnel.TLSConfig(options.URL, options.CA); err != nil {
		return nil, nil, err
	}
	user := &clientcmdapi.AuthInfo{
		TokenFile: direct.BearerTokenFile, Exec: direct.ExecProvider, AuthProvider: direct.AuthProvider,
		Impersonate: direct.Impersonate.UserName, ImpersonateUID: direct.Impersonate.UID,
		ImpersonateGroups: direct.Impersonate.Groups, ImpersonateUserExtra: direct.Impersonate.Extra,
	}
	if user.TokenFile == "" {
		user.Token = direct.BearerToken
	}
	const why = "a client certificate cannot pass through the gateway, where TLS ends"
	hasToken := user.Token+user.TokenFile != "" || user.Exec != nil || user.AuthProvider != nil
	switch hasCertificate := len(direct.CertData) > 0 || direct.CertFile != ""; {
	case hasCertificate && !hasToken:
		return nil, nil, fmt.Errorf("the kubeconfig's user has only a client certificate, and %s; use a user with a token, such as one from OIDC or `kubectl create token`", why)
	case !hasToken:
		return nil, nil, errors.New("the kubeconfig's user has no token, token file or exec plugin")
	case hasCertificate:
		warnings = append(warnings, why+"; it is left out, so you are who the token says")
	case user.Exec != nil:
		warnings = append(warnings, "the exec plugin must give a token: "+why)
	}
	server := strings.TrimRight(options.URL, "/")
	if _, path := connect.SplitURL(direct.Host); !path.Empty() {
		server += path.RequestPath()
	}
	kubeconfig, err = connect.Kubeconfig(&clientcmdapi.Cluster{Server: server, CertificateAuthorityData: options.CA}, user, options.Namespace)
	return kubeconfig, warnings, err
}
