package main

import (
	"fmt"
	"os"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"

	"github.com/wsync-dev/wsync/cmd/internal/manifests"
)

// writePrivate writes a file that holds credentials. One that exists does not keep a wider mode.
func writePrivate(path string, content []byte) error {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		if err := os.Chmod(path, 0o600); err != nil {
			return err
		}
	}
	return os.WriteFile(path, content, 0o600)
}

// readCA returns the certificates in the file that a flag names, if it names one. A key
// that shares the file stays behind.
func readCA(flag, path string) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	content, err := manifests.ReadBytes(nil, path)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be used: %w", flag, err)
	}
	certificates, err := cert.ParseCertsPEM(content)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be used: %s: %w", flag, path, err)
	}
	return cert.EncodeCertificates(certificates...)
}

// boundedKubeconfigs holds kubeconfigs to the limits on files.
type boundedKubeconfigs struct {
	*clientcmd.ClientConfigLoadingRules
}

func (rules boundedKubeconfigs) Load() (*clientcmdapi.Config, error) {
	for _, path := range rules.GetLoadingPrecedence() {
		info, err := os.Stat(path)
		if err != nil || info.IsDir() {
			continue // kubectl's rules say whether that is an error
		}
		// A pipe can be read only once, so it cannot be checked here and then merged with others.
		pipe := !info.Mode().IsRegular()
		if pipe && len(rules.GetLoadingPrecedence()) > 1 {
			continue
		}
		content, err := manifests.ReadSettings(nil, path)
		if err != nil {
			return nil, err
		}
		if pipe {
			return clientcmd.Load(content)
		}
	}
	return rules.ClientConfigLoadingRules.Load()
}
