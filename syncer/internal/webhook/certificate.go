package webhook

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/stored/marks"
)

const (
	certificateLife = 365 * 24 * time.Hour
	renewBefore     = 90 * 24 * time.Hour
	keyBundle       = "ca.crt"
)

// loadCertificate returns the certificate that all replicas share, and the CAs to
// trust. Any replica makes the first, but only the leader a later one. The last CA
// stays trusted, for the replicas that have yet to load the new one.
func (w *Webhook) loadCertificate(ctx context.Context, leading bool) (*tls.Certificate, []byte, error) {
	ref := w.secretRef()
	stored, err := w.Cluster.Client.Find(ctx, ref)
	if err != nil {
		return nil, nil, err
	}
	var bundle []byte
	if stored != nil {
		secret, err := kube.As[corev1.Secret](stored)
		if err != nil {
			return nil, nil, err
		}
		if pair, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey]); err == nil {
			good := pair.Leaf.VerifyHostname(w.Endpoint.host) == nil && time.Until(pair.Leaf.NotAfter) > renewBefore && len(secret.Data[keyBundle]) > 0
			if good || !leading {
				return &pair, secret.Data[keyBundle], nil
			}
			bundle = authority(pair)
		}
	}
	chain, key, err := cert.GenerateSelfSignedCertKeyWithOptions(cert.SelfSignedCertKeyOptions{Host: w.Endpoint.host, MaxAge: certificateLife})
	if err != nil {
		return nil, nil, err
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, nil, err
	}
	bundle = append(authority(pair), bundle...)
	if _, err := w.Cluster.Client.ApplyOver(ctx, kube.Secrets, kube.Manifest(corev1.SchemeGroupVersion, "Secret", &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name},
		Data:       map[string][]byte{corev1.TLSCertKey: chain, corev1.TLSPrivateKeyKey: key, keyBundle: bundle},
	}), stored, marks.FieldManager); err != nil {
		return nil, nil, fmt.Errorf("storing its certificate in %s: %w", ref, err)
	}
	return &pair, bundle, nil
}

// authority returns the last certificate of a chain, as PEM.
func authority(pair tls.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: pair.Certificate[len(pair.Certificate)-1]})
}

func (w *Webhook) secretRef() kube.Ref {
	return kube.Ref{Resource: kube.Secrets, Namespace: w.Namespace, Name: w.Name + ".tls"}
}
