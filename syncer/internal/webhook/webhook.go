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
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/rules/render"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/cluster"
	"github.com/wsync-dev/wsync/syncer/internal/wake"
)

// readTimeout is the API server's for a hook, after which nobody waits for the answer.
const readTimeout = 10 * time.Second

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
	limits      *limits
	user        string // the agent's own, known to Run alone
	leading     atomic.Bool
	certificate atomic.Pointer[tls.Certificate]
	err         atomic.Pointer[error]
}

// ErrStarting is what Err returns before the first attempt to register.
var ErrStarting = errors.New("the webhook is starting")

// New makes a webhook. It sends nothing yet.
func New(config Config) *Webhook {
	w := &Webhook{Config: config, due: wake.New(), limits: newLimits()}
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
	_ = http.NewResponseController(out).SetReadDeadline(time.Now().Add(readTimeout)) // every server's writer supports it
	body := w.limits.hold(http.MaxBytesReader(out, in.Body, maxReview))
	defer body.release()
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(body).Decode(&review); errors.Is(err, errBusy) {
		http.Error(out, err.Error(), http.StatusServiceUnavailable)
		return
	} else if err != nil || review.Request == nil {
		http.Error(out, "not an AdmissionReview", http.StatusBadRequest)
		return
	}
	response := &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
	patch, err := w.patch(in.Context(), review.Request, body.size)
	if err != nil {
		w.Log.Warn("refused an object", "kind", review.Request.Kind.Kind, "namespace", review.Request.Namespace, "cause", err)
		response.Allowed, response.Result = false, &metav1.Status{Code: http.StatusForbidden, Message: err.Error()}
		if errors.Is(err, errBusy) {
			response.Result.Code, response.Result.Reason = http.StatusTooManyRequests, metav1.StatusReasonTooManyRequests
		}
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

func (w *Webhook) patch(ctx context.Context, request *admissionv1.AdmissionRequest, bodySize int64) ([]byte, error) {
	mapped, err := w.Cluster.Client.Get(ctx, kube.Ref{Resource: kube.Namespaces, Name: request.Namespace})
	if err != nil {
		return nil, err
	}
	binding := marks.Label(mapped, marks.Binding)
	if binding == "" {
		return nil, errors.New("the namespace is not one of wsync's")
	}
	done, err := w.limits.awaitTurn(ctx, binding, bodySize, int64(len(request.Object.Raw)))
	if err != nil {
		return nil, err
	}
	defer done()
	obj := &unstructured.Unstructured{}
	if err := obj.UnmarshalJSON(request.Object.Raw); err != nil {
		return nil, err
	}
	obj.SetNamespace(request.Namespace)
	switch workload := kinds.WorkloadOf(obj.GroupVersionKind().GroupKind()); {
	case workload == nil:
		obj, err = w.admit(ctx, request, mapped, obj)
	case isAgentsApply(request) && !hasTracedTemplate(workload, obj):
		obj = unmarkTemplate(workload, obj)
	default:
		obj, err = w.markTemplate(ctx, workload, obj)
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
