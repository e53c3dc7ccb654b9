package webhook

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
	"github.com/wsync-dev/wsync/syncer/internal/update"
)

var configurations = admissionv1.SchemeGroupVersion.WithResource("mutatingwebhookconfigurations")

// ErrUnregistered is the state of a replica that could answer, but is not the one to
// register the webhook.
var ErrUnregistered = errors.New("the leader has not registered it; its log has any cause")

// Endpoint is how an API server reaches the webhook.
type Endpoint struct {
	host   string
	client admissionv1.WebhookClientConfig
}

// ParseEndpoint reads an https URL, or NAMESPACE/NAME of a Service with port 443.
func ParseEndpoint(text string) (Endpoint, error) {
	if parsed, err := url.Parse(text); err == nil && parsed.Scheme == "https" && parsed.Hostname() != "" {
		return Endpoint{parsed.Hostname(), admissionv1.WebhookClientConfig{URL: &text}}, nil
	}
	namespace, name, _ := strings.Cut(text, "/")
	if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Label(name)) > 0 {
		return Endpoint{}, errors.New("the webhook's endpoint must be an https URL, or NAMESPACE/NAME of a Service")
	}
	return Endpoint{name + "." + namespace + ".svc", admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: namespace, Name: name}}}, nil
}

// Refresh has the registration looked at again.
func (w *Webhook) Refresh() { w.due.Raise() }

// Lead says whether this replica is the one that may write the registration.
// During a rollout, the others may have other settings.
func (w *Webhook) Lead(leading bool) {
	w.leading.Store(leading)
	w.Refresh()
}

// Run keeps the certificate and the registration current until ctx ends. The
// registration outlasts the agent: while nobody answers, no operator's pod may start.
func (w *Webhook) Run(ctx context.Context) {
	for _, ref := range []kube.Ref{{Resource: configurations, Name: w.Name}, w.secretRef()} {
		watched, release := w.Cluster.Watch(informer.Source{Ref: ref})
		defer release()
		defer watched.Subscribe(informer.Handler{Object: func(informer.Event) { w.Refresh() }})()
	}
	for {
		wait, err := time.Hour, w.register(ctx)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			wait, err = 2*time.Second, fmt.Errorf("cannot register the webhook: %w", w.Cluster.Client.Explain("cluster", err))
		}
		if before := *w.err.Swap(&err); fmt.Sprint(before) != fmt.Sprint(err) {
			w.Log.Info("the webhook's state has changed", "registered", err == nil, "cause", err)
			w.Changed()
		}
		select {
		case <-ctx.Done():
			return
		case <-w.due:
		case <-time.After(wait):
		}
	}
}

func (w *Webhook) register(ctx context.Context) error {
	client, leading := w.Cluster.Client, w.leading.Load()
	certificate, bundle, err := w.loadCertificate(ctx, leading)
	if err != nil {
		return err
	}
	if !leading {
		w.certificate.Store(certificate)
		current, err := client.Metadata.Find(ctx, kube.Ref{Resource: configurations, Name: w.Name})
		if err == nil && current == nil {
			err = ErrUnregistered
		}
		return err
	}
	if w.user == "" {
		review, err := client.Create(ctx, kube.Ref{Resource: authenticationv1.SchemeGroupVersion.WithResource("selfsubjectreviews")},
			kube.Manifest(authenticationv1.SchemeGroupVersion, "SelfSubjectReview", &authenticationv1.SelfSubjectReview{}))
		if err != nil {
			return err
		}
		w.user = fields.String(review.Object, "status", "userInfo", "username")
	}
	current, err := client.Find(ctx, kube.Ref{Resource: configurations, Name: w.Name})
	if err != nil {
		return err
	}
	if body := update.Plain(kube.Manifest(admissionv1.SchemeGroupVersion, "MutatingWebhookConfiguration", w.configuration(bundle)), current); body != nil {
		if _, err := client.ApplyOver(ctx, configurations, body, current, marks.FieldManager); err != nil {
			return err
		}
	}
	w.certificate.Store(certificate) // only now is it trusted
	return nil
}

// Unregister removes what an agent with the webhook on has left, and which would
// otherwise refuse every operator's pod.
func Unregister(ctx context.Context, client *kube.Client, name string) error {
	ref := kube.Ref{Resource: configurations, Name: name}
	current, err := client.Metadata.Find(ctx, ref)
	if client.LacksRight(ctx, err, "list", ref) {
		return nil // an agent that never had a webhook needs no right to one
	}
	if err != nil || marks.Annotation(current, marks.Hashes) == "" {
		return err
	}
	return client.Delete(ctx, configurations, current, metav1.DeleteOptions{})
}
