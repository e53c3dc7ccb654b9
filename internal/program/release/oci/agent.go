package oci

import (
	"encoding/pem"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/crypto/x509roots/fallback/bundle"

	"github.com/wsync-dev/wsync/internal/program/release/archive"
)

// Wsync is wsync's own image, around a static binary. It has no shell.
func Wsync(binary []byte, architecture, version string) Image {
	return Image{
		Architecture: architecture,
		Files: archive.Files{
			"usr/local/bin/wsync":               archive.Program(binary),
			"etc/ssl/certs/ca-certificates.crt": {Data: publicRoots()},
		},
		Config: v1.Config{
			Entrypoint: []string{"wsync"},
			Env:        []string{"PATH=/usr/local/bin"},
			User:       "65532:65532", // a number, so that a kubelet can tell that it is not root
			Labels: map[string]string{
				"org.opencontainers.image.title":   "wsync",
				"org.opencontainers.image.version": version,
			},
		},
	}
}

// publicRoots verify a workspace whose kubeconfig names no CA. They come from a module, not from the
// machine that builds. A PEM file cannot carry constraints, so roots that have any are left out.
func publicRoots() (file []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			file = append(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return file
}
