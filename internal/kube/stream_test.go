package kube

import (
	"fmt"
	"io"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube/jsonstream"
)

func listed(reply string) (string, error) {
	var got strings.Builder
	metadata, err := new(Client).readList(strings.NewReader(reply), Ref{Resource: Pods}, func(obj *unstructured.Unstructured) error {
		fmt.Fprintf(&got, "%s/%s/%s/%d ", obj.GetAPIVersion(), obj.GetKind(), obj.GetName(), obj.GetGeneration())
		return nil
	})
	return got.String() + metadata.ResourceVersion + metadata.Continue, err
}

const podList = `{"kind":"PodList","apiVersion":"v1","metadata":{"resourceVersion":"7","continue":"+"},"items":[{"metadata":{"name":"a","generation":2}},{"metadata":{"name":"b"}}]}`

func TestLists(t *testing.T) {
	for reply, want := range map[string]string{
		podList: "v1/Pod/a/2 v1/Pod/b/0 7+",
		`{"apiVersion":"x/v1","items":[{"apiVersion":"x/v1","kind":"W","metadata":{"name":"a"}}],"kind":"Ws","metadata":{"resourceVersion":"7"}}`: "x/v1/W/a/0 7",
		`{"items":[{"metadata":{"name":"a"}}],"new":[{}],"apiVersion":"v1","kind":"PodList","metadata":{"resourceVersion":"7"}}`:                  "v1/Pod/a/0 7",
		`{"kind":"PodList","metadata":{"resourceVersion":"7"},"items":null}`:                                                                      "7",
	} {
		if got, err := listed(reply); got != want || err != nil {
			t.Errorf("%s: got %q and %v, want %q", reply, got, err, want)
		}
	}
}

// Such a reply must never pass for a list with fewer objects.
func TestWhatIsNoWholeListIsAnError(t *testing.T) {
	replies := []string{
		`{}`, `[]`, `null`, `"{"`, `<html>`, `{"kind":"Status","apiVersion":"v1","metadata":{},"status":"Success"}`,
		`{"metadata":{"resourceVersion":"7"}}`,
		`{"kind":"Pod","apiVersion":"v1","metadata":{"resourceVersion":"7"}}`,
		`{"kind":"PodList","metadata":{"resourceVersion":"7"},"items":{}}`,
		`{"kind":"PodList","metadata":{"resourceVersion":"7"},"items":"["}`,
		`{"kind":"PodList","metadata":{"resourceVersion":"7"},"items":[1]}`,
	}
	for length := range len(podList) {
		replies = append(replies, podList[:length])
	}
	for _, reply := range replies {
		if got, err := listed(reply); err == nil {
			t.Errorf("%s: got %q", reply, got)
		}
	}
}

func TestWatchEvents(t *testing.T) {
	next := func(text string) (string, error) {
		change, obj, err := (&Stream{decoder: jsonstream.NewDecoder(strings.NewReader(text))}).Next()
		if err != nil {
			return "", err
		}
		return fmt.Sprint(change, " ", obj.GetGeneration()), nil
	}
	if got, err := next(`{"type":"ADDED","object":{"kind":"Pod","metadata":{"generation":2}}}`); got != "ADDED 2" {
		t.Errorf("got %q and %v", got, err)
	}
	if _, err := next(`{"type":"ERROR","object":{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"Expired","code":410}}`); !apierrors.IsResourceExpired(err) {
		t.Errorf("an expired version gives %v", err)
	}
	if _, err := next(""); err != io.EOF { // it is promised bare
		t.Errorf("the end gives %v", err)
	}
	for _, text := range []string{`{"type":"DELETED"}`, `{"type":"DELETED","object":{"kind":"Pod"`, `{"type":"ERROR","object":{"kind":"Pod"}}`, `{"object":{"kind":"Pod"}}`} {
		if got, err := next(text); err == nil {
			t.Errorf("%s: got %q", text, got)
		}
	}
}
