// Package webhook runs a binding's plugins on the pods that operators create in
// its namespaces, which no template in the workspace reaches.
package webhook

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/syncer/internal/cluster"
	"github.com/wsync-dev/wsync/syncer/internal/wake"
)

const (
	// maxReview is twice the largest object that a server stores, and some.
	maxReview = 8 << 20
	// maxDecoded bounds the bytes of the objects that are worked on at once, which take many
	// times as much memory once decoded. Each counts as at least minDecoded, for its owners.
	maxDecoded, minDecoded = 2 << 20, 128 << 10
)

// Config sets up a Webhook.
type Config struct {
	Cluster *cluster.Cluster
	// Name names the configuration in the cluster, and the certificate's Secret in
	// Namespace.
	Name, Namespace string
	// Endpoint is how the cluster's API server reaches the webhook.
	Endpoint Endpoint
	// Renderer returns the terms of a binding.
	Renderer func(binding string) (*render.Renderer, error)
	// Bindings names those that the agent serves, or is nil if it serves all.
	Bindings func() []string
	// Changed is called when Err may have changed.
	Changed func()
	Log     *slog.Logger
}

// Webhook is an HTTP handler that keeps itself registered.
type Webhook struct {
	Config
	due         wake.Signal
	decoded     *semaphore.Weighted
	user        string // the agent's own, known to Run alone
	leading     atomic.Bool
	certificate atomic.Pointer[tls.Certificate]
	err         atomic.Pointer[error]
}

// ErrStarting is what Err returns before the first attempt to register.
var ErrStarting = errors.New("the webhook is starting")

// New makes a webhook. It sends nothing yet.
func New(config Config) *Webhook {
	w := &Webhook{Config: config, due: wake.New(), decoded: semaphore.NewWeighted(maxDecoded)}
	w.err.Store(&ErrStarting)
	return w
}

// Err returns nil if the webhook has its certificate and, on the leader, is registered.
func (w *Webhook) Err() error { return *w.err.Load() }

// TLSConfig serves the present certificate.
func (w *Webhook) TLSConfig() *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		if certificate := w.certificate.Load(); certificate != nil {
			return certificate, nil
		}
		return nil, ErrStarting
	}}
}

func (w *Webhook) ServeHTTP(out http.ResponseWriter, in *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(http.MaxBytesReader(out, in.Body, maxReview)).Decode(&review); err != nil || review.Request == nil {
		http.Error(out, "not an AdmissionReview", http.StatusBadRequest)
		return
	}
	response := &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
	patch, err := w.patch(in.Context(), review.Request)
	if err != nil {
		w.Log.Warn("refused an object", "kind", review.Request.Kind.Kind, "namespace", review.Request.Namespace, "cause", err)
		response.Allowed, response.Result = false, &metav1.Status{Code: http.StatusForbidden, Message: err.Error()}
	} else if patch != nil {
		response.Patch, response.PatchType = patch, new(admissionv1.PatchTypeJSONPatch)
	}
	review.Request, review.Response = nil, response
	out.Header().Set("Content-Type", "application/json")
	// A kept connection would go on reaching a replica that has left the Service,
	// up to the moment in which it stops.
	out.Header().Set("Connection", "close")
	_ = json.NewEncoder(out).Encode(review) // a server that hears nothing goes by the failure policy
}

func (w *Webhook) patch(ctx context.Context, request *admissionv1.AdmissionRequest) ([]byte, error) {
	weight := int64(min(max(len(request.Object.Raw), minDecoded), maxDecoded))
	if err := w.decoded.Acquire(ctx, weight); err != nil {
		return nil, err
	}
	defer w.decoded.Release(weight)
	obj := &unstructured.Unstructured{}
	err := obj.UnmarshalJSON(request.Object.Raw)
	if err != nil {
		return nil, err
	}
	obj.SetNamespace(request.Namespace)
	if workload := kinds.WorkloadOf(obj.GroupVersionKind().GroupKind()); workload != nil {
		obj, err = w.markTemplate(ctx, workload, obj)
	} else {
		obj, err = w.admit(ctx, request, obj)
	}
	if err != nil || obj == nil {
		return nil, err
	}
	var operations []map[string]any
	for _, part := range []string{"metadata", "spec"} {
		operations = append(operations, map[string]any{"op": "add", "path": "/" + part, "value": obj.Object[part]})
	}
	return json.Marshal(operations)
}
