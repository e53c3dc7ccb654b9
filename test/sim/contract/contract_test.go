// Package contract keeps the simulated API server honest: it sends the same requests to that and to a
// real kube-apiserver, and compares what each answers.
package contract

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/pmezard/go-difflib/difflib"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
	"github.com/wsync-dev/wsync/test/testbed"
)

func TestSimulatedServerAnswersAsARealOne(t *testing.T) {
	// A workspace, as no controller there touches a workload.
	server, err := testbed.StartWorkspace(t.Context(), t.TempDir(), testbed.Options{NoWatchCache: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	simulated := apiserver.New("simulated")
	want := converse(t, server.Config, server.Compact)
	got := converse(t, &rest.Config{Host: "https://simulated.invalid", Transport: simulated}, func(context.Context) error {
		simulated.Compact()
		return nil
	})
	diff, err := difflib.GetUnifiedDiffString(difflib.UnifiedDiff{A: want, B: got, FromFile: "real", ToFile: "simulated", Context: 1})
	if diff != "" || err != nil {
		t.Errorf("the servers differ:\n%s%v", diff, err)
	}
	t.Log("the real server's answers:\n" + strings.Join(want, ""))
}

// conversation notes a server's answers, without what differs from one run to the next.
type conversation struct {
	*kube.Client
	t       *testing.T
	ctx     context.Context
	compact func(context.Context) error
	answers []string
	// names stand for the UIDs and versions, in the order in which they were first seen.
	names map[string]int
}

func converse(t *testing.T, config *rest.Config, compact func(context.Context) error) []string {
	client, err := kube.New(config)
	if err != nil {
		t.Fatal(err)
	}
	c := &conversation{Client: client, t: t, ctx: t.Context(), compact: compact, names: map[string]int{"": 0}}
	for _, part := range []func(){c.discovery, c.namespaces, c.versions, c.applies, c.deletions, c.pods, c.lists, c.watches} {
		part()
	}
	return c.answers
}

const namespace = "contract"

func at(resource, name string) kube.Ref {
	served := apiserver.Named(resource)
	if !served.Namespaced {
		return kube.Ref{Resource: served.GroupVersionResource, Name: name}
	}
	return kube.Ref{Resource: served.GroupVersionResource, Namespace: namespace, Name: name}
}

func (c *conversation) parse(text string) (content fields.Map) {
	if err := yaml.Unmarshal([]byte(text), &content); err != nil {
		c.t.Fatal(err)
	}
	return content
}

func (c *conversation) manifest(ref kube.Ref, text string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{Object: c.parse(text)}
	obj.SetGroupVersionKind(ref.Resource.GroupVersion().WithKind(apiserver.Named(ref.Resource.Resource).Kind))
	obj.SetNamespace(ref.Namespace)
	obj.SetName(ref.Name)
	return obj
}

func (c *conversation) note(what string, answer ...any) {
	c.answers = append(c.answers, what+": "+fmt.Sprintln(answer...))
}

// noteError notes how a request has ended. Messages are for people, and may differ.
func (c *conversation) noteError(what string, err error) {
	if status := apierrors.APIStatus(nil); errors.As(err, &status) {
		c.note(what, status.Status().Code, status.Status().Reason)
	} else {
		c.note(what, err)
	}
}

// noting returns a function that notes a reply, and returns its object.
func (c *conversation) noting(what string) func(*unstructured.Unstructured, error) *unstructured.Unstructured {
	return func(obj *unstructured.Unstructured, err error) *unstructured.Unstructured {
		if err != nil {
			c.noteError(what, err)
		} else {
			c.note(what, c.describe(obj))
		}
		return obj
	}
}

func (c *conversation) name(prefix, value string) int {
	if _, seen := c.names[prefix+value]; !seen {
		c.names[prefix+value] = len(c.names)
	}
	return c.names[prefix+value]
}

// describe has the fields that the agent and the checkers go by.
func (c *conversation) describe(obj *unstructured.Unstructured) string {
	shown := fields.Map{"uid": c.name("uid", string(obj.GetUID())), "version": c.name("version", obj.GetResourceVersion()), "terminating": obj.GetDeletionTimestamp() != nil}
	for _, path := range []string{
		"kind", "metadata.name", "metadata.generation", "metadata.labels", "metadata.finalizers", "metadata.deletionGracePeriodSeconds",
		"data", "spec.replicas", "status.phase", "status.replicas",
	} {
		if value := fields.Get(obj.Object, strings.Split(path, ".")...); value != nil {
			shown[path] = value
		}
	}
	if evicted := fields.Find(obj.Object, "type", "DisruptionTarget", "status", "conditions"); evicted != nil {
		shown["evicted"] = evicted["reason"]
	}
	if applied := fields.Find(obj.Object, "operation", "Apply", "metadata", "managedFields"); applied != nil {
		shown["applied"] = applied["fieldsV1"]
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(shown)) {
		encoded, err := json.Marshal(shown[name])
		if err != nil {
			c.t.Fatal(err)
		}
		parts = append(parts, name+"="+string(encoded))
	}
	return strings.Join(parts, " ")
}
