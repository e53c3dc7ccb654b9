package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/kube/jsonstream"
)

// This file reads replies. The dynamic client parses each of them three or four
// times over, and holds all of a list at once.

// request begins a request for ref.
func (c *Client) request(method string, ref Ref, options runtime.Object, subresource ...string) (*rest.Request, error) {
	path := []string{"/apis", ref.Resource.Group, ref.Resource.Version}
	if ref.Resource.Group == "" {
		path[0] = "/api"
	}
	for _, name := range []string{ref.Namespace, ref.Name} {
		if faults := rest.IsValidPathSegmentName(name); len(faults) > 0 {
			return nil, fmt.Errorf("the name %q %s", name, faults[0])
		}
	}
	if ref.Namespace != "" {
		path = append(path, "namespaces", ref.Namespace)
	}
	path = append(append(path, ref.Resource.Resource, ref.Name), subresource...)
	return c.raw.Verb(method).AbsPath(path...).SpecificallyVersionedParams(options, metav1.ParameterCodec, metav1.SchemeGroupVersion), nil
}

func (c *Client) collection(ref Ref, options metav1.ListOptions) (*rest.Request, error) {
	ref.Name = ""
	return c.request(http.MethodGet, ref, &options)
}

func readBody(result rest.Result) ([]byte, error) {
	if err := result.Error(); err != nil {
		return nil, err
	}
	return result.Raw()
}

func (c *Client) readObject(result rest.Result) (*unstructured.Unstructured, error) {
	body, err := readBody(result)
	if err != nil {
		return nil, err
	}
	decoded, err := jsonstream.DecodeWithout(body, c.omitted...)
	if err != nil {
		return nil, fmt.Errorf("the reply is not an object: %w", err)
	}
	return asObject(decoded)
}

// asObject returns a failure that was sent in place of an object as an error.
func asObject(decoded any) (*unstructured.Unstructured, error) {
	content, _ := decoded.(fields.Map)
	obj := &unstructured.Unstructured{Object: content}
	switch kind := obj.GetKind(); {
	case kind == "":
		return nil, errors.New("the reply is not an object: it has no kind")
	case kind == "Status" && obj.GetAPIVersion() == "v1":
		return nil, apierrors.FromObject(obj)
	}
	return obj, nil
}

// Page is one reply to a list, without its items.
type Page struct {
	metav1.ListMeta
	Bytes int64
}

type streamedKey struct{}

// IsStreamed reports whether the reply to a request is read piece by piece, and never held whole.
func IsStreamed(request *http.Request) bool {
	return IsWatch(request) || request.Context().Value(streamedKey{}) != nil
}

// Visit is List, but hands over each object as it arrives, until visit fails. After an error,
// those are not all that there are.
func (c *Client) Visit(ctx context.Context, ref Ref, options metav1.ListOptions, visit func(*unstructured.Unstructured) error) (Page, error) {
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, streamedKey{}, true), listTimeout)
	defer cancel()
	request, err := c.collection(ref, options)
	if err != nil {
		return Page{}, err
	}
	body, err := request.Stream(ctx)
	if err != nil {
		return Page{}, err
	}
	defer body.Close()
	return c.readList(body, ref, visit)
}

// Select is List for a collection of any size. It holds only the objects that keep chooses.
func (c *Client) Select(ctx context.Context, ref Ref, options metav1.ListOptions, keep func(*unstructured.Unstructured) bool) (kept []*unstructured.Unstructured, err error) {
	_, err = c.Visit(ctx, ref, options, func(obj *unstructured.Unstructured) error {
		if keep(obj) {
			kept = append(kept, obj)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return kept, nil
}

func (c *Client) readList(body io.Reader, ref Ref, visit func(*unstructured.Unstructured) error) (Page, error) {
	decoder, list := jsonstream.NewDecoder(body), &unstructured.Unstructured{Object: fields.Map{}}
	// The items of a built-in kind have no kind of their own. Servers send the list's first.
	var untyped []*unstructured.Unstructured
	var visitErr error
	deliver := func(obj *unstructured.Unstructured) error {
		if obj.GetKind() == "" {
			obj.SetAPIVersion(list.GetAPIVersion())
			obj.SetKind(strings.TrimSuffix(list.GetKind(), "List"))
		}
		visitErr = visit(obj)
		return visitErr
	}
	readItem := func() error {
		item, err := decoder.ValueWithout(c.omitted...)
		content, ok := item.(fields.Map)
		switch obj := (&unstructured.Unstructured{Object: content}); {
		case err != nil:
			return err
		case !ok:
			return errors.New("an item is no object")
		case obj.GetKind() != "" || list.GetKind() != "" && list.GetAPIVersion() != "":
			return deliver(obj)
		case decoder.BytesRead() > jsonstream.MaxValue:
			return errors.New("its kind does not precede its items")
		default:
			untyped = append(untyped, obj)
		}
		return nil
	}
	hasItems := false
	err := decoder.Object(func(key string) (err error) {
		if key == "items" {
			hasItems = true
			return decoder.Array(readItem)
		}
		list.Object[key], err = decoder.Value()
		return err
	})
	if visitErr != nil {
		return Page{}, visitErr
	}
	if kind := list.GetKind(); err == nil && (list.GetResourceVersion() == "" || kind == "" || !hasItems && !strings.HasSuffix(kind, "List")) {
		err = errors.New("it lacks a list's kind or resourceVersion")
	}
	if err != nil {
		return Page{}, fmt.Errorf("the reply to listing %s is not a list: %w", ref.Resource.GroupResource(), err)
	}
	for _, obj := range untyped {
		if err := deliver(obj); err != nil {
			return Page{}, err
		}
	}
	return Page{metav1.ListMeta{ResourceVersion: list.GetResourceVersion(), Continue: list.GetContinue()}, decoder.BytesRead()}, nil
}

// Stream is an open watch. It has no goroutine of its own.
type Stream struct {
	io.Closer
	decoder *jsonstream.Decoder
	// omitted is the client's, as a path in an event.
	omitted []string
}

// Watch opens a watch on a collection, which lasts until ctx ends or it is closed.
func (c *Client) Watch(ctx context.Context, ref Ref, options metav1.ListOptions) (*Stream, error) {
	options.Watch = true
	request, err := c.collection(ref, options)
	if err != nil {
		return nil, err
	}
	body, err := request.Throttle(nil).Stream(ctx)
	if err != nil {
		return nil, err
	}
	stream := &Stream{Closer: body, decoder: jsonstream.NewDecoder(body)}
	if c.omitted != nil {
		stream.omitted = append([]string{"object"}, c.omitted...)
	}
	return stream, nil
}

// Next waits for an event. It returns io.EOF when the server has ended the watch,
// and an event of the type Error as an error.
func (s *Stream) Next() (watch.EventType, *unstructured.Unstructured, error) {
	if err := s.decoder.More(); err != nil {
		return "", nil, err
	}
	decoded, err := s.decoder.ValueWithout(s.omitted...)
	if err != nil {
		return "", nil, err
	}
	event, _ := decoded.(fields.Map)
	obj, err := asObject(event["object"])
	switch change := watch.EventType(fields.String(event, "type")); {
	case err != nil:
		return "", nil, err
	case change == watch.Added, change == watch.Modified, change == watch.Deleted, change == watch.Bookmark:
		return change, obj, nil
	default:
		return "", nil, fmt.Errorf("the watch has delivered an event of the type %q", change)
	}
}
