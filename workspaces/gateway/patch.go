package gateway

import (
	"bytes"
	"context"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/workspaces/tunnel"
	"github.com/wsync-dev/wsync/workspaces/gateway/internal/strategic"
)

const (
	// contentionTime is how long a patch is tried while others keep changing its object.
	contentionTime = 30 * time.Second
	firstPause     = 5 * time.Millisecond
	maxPause       = 250 * time.Millisecond
)

// servePatch applies a strategic merge patch to an imported kind.
func (g *gateway) servePatch(w http.ResponseWriter, request *http.Request, r route) error {
	workspace, err := g.upstream.as(request, r)
	if err == nil {
		g.upstream.pass(w, request, merger{g.upstream.transport, workspace, r})
	}
	return err
}

// merger sends a strategic merge patch as the merge patch that it amounts to. That
// needs no right but patch, and keeps the caller's options and field manager.
type merger struct {
	next      http.RoundTripper
	workspace caller
	route
}

func (m merger) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, deadline := request.Context(), time.Now().Add(contentionTime)
	// Before the body is read, so that strangers cannot fill the gateway's memory.
	current, err := m.read(ctx)
	if err != nil {
		return nil, err
	}
	if logicalcluster.From(current).Empty() || request.Body == nil {
		return m.next.RoundTrip(request) // a plain API server has the kind built in
	}
	patch, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	backoff := wait.Backoff{Duration: firstPause, Factor: 2, Cap: maxPause, Steps: math.MaxInt}
	for {
		reply, err := m.send(request, current, patch)
		if err != nil || reply.StatusCode != http.StatusConflict || time.Now().After(deadline) {
			return reply, err
		}
		time.Sleep(rand.N(backoff.Step()))
		newer, err := m.read(ctx)
		if err == nil && newer.GetResourceVersion() == current.GetResourceVersion() {
			return reply, nil // the conflict is with the caller's own precondition
		}
		_ = reply.Body.Close()
		if current = newer; err != nil {
			return nil, err
		}
	}
}

// read returns the object. A caller who may patch it but not get it learns it from a
// patch all the same, so for that one it tries an empty patch.
func (m merger) read(ctx context.Context) (*unstructured.Unstructured, error) {
	current, err := m.workspace.Get(ctx, m.object)
	if apierrors.IsForbidden(err) {
		return m.workspace.Patch(ctx, m.object, types.MergePatchType, fields.Map{}, metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}, strings.Fields(m.subresource)...)
	}
	return current, err
}

func (m merger) send(request *http.Request, current *unstructured.Unstructured, patch []byte) (*http.Response, error) {
	body, err := strategic.Translate(current, patch)
	if err != nil {
		return nil, tunnel.Errorf(http.StatusBadRequest, "the strategic merge patch cannot be applied to %s: %v", m.object, err)
	}
	request = request.Clone(request.Context())
	request.Header.Set("Content-Type", string(types.MergePatchType))
	request.Header.Del("Accept-Encoding")
	request.Body, request.ContentLength, request.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	reply, err := m.next.RoundTrip(request)
	if err == nil && reply.StatusCode == http.StatusOK && request.URL.Query().Has("dryRun") {
		err = unmark(reply)
	}
	return reply, err
}

// unmark takes marks.Merged out of the reply to a dry run, or `kubectl diff` would show
// it. In a real write the server drops it.
func unmark(reply *http.Response) error {
	if reply.Header.Get("Content-Type") != runtime.ContentTypeJSON {
		return nil
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		return err
	}
	var obj fields.Map
	if err := json.Unmarshal(body, &obj); err != nil {
		return err
	}
	fields.Remove(obj, "metadata", "selfLink")
	if body, err = json.Marshal(obj); err != nil {
		return err
	}
	reply.Body, reply.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	reply.Header.Set("Content-Length", strconv.Itoa(len(body)))
	return nil
}
