package gateway

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"
)

func TestCertificateFollowsItsFiles(t *testing.T) {
	certFile, keyFile := filepath.Join(t.TempDir(), "tls.crt"), filepath.Join(t.TempDir(), "tls.key")
	issue := func(host string) {
		pem, key, err := cert.GenerateSelfSignedCertKey(host, nil, nil)
		if err := errors.Join(err, os.WriteFile(certFile, pem, 0o600), os.WriteFile(keyFile, key, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	issue("first.example.com")
	c, err := loadCertificate(certFile, keyFile, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	expect := func(host string) {
		t.Helper()
		c.readAt = time.Time{}
		if pair, err := c.get(nil); err != nil || !strings.HasPrefix(pair.Leaf.Subject.CommonName, host) {
			t.Fatalf("it does not serve %s: %v", host, err)
		}
	}
	issue("second.example.com")
	expect("second.example.com")
	if err := os.WriteFile(keyFile, []byte("half written"), 0o600); err != nil {
		t.Fatal(err)
	}
	expect("second.example.com")
}
