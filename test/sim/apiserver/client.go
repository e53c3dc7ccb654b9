package apiserver

import (
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

// User is who sends a request.
type User struct{ Name, UserAgent string }

// IsAgent reports whether it is a wsync agent.
func (u User) IsAgent() bool { return strings.HasPrefix(u.UserAgent, "wsync-agent/") }

// Client writes to the server without HTTP. Its writes are audited as any others.
type Client struct {
	*Server
	user User
}

// As returns a client for a user.
func (s *Server) As(user User) Client { return Client{s, user} }

// write is one request that may change an object.
type write struct {
	Key
	user        User
	verb        string
	subresource string
	manager     string
	dryRun      bool
	// body is what was sent, for the audit log: a fields.Map, or its JSON.
	body any
}

// result is the outcome of a write that has succeeded.
type result struct {
	*Object
	code int
	// asStatus is set if the reply is a Status that names the object.
	asStatus bool
}

func (c Client) write(verb string, key Key, subresource string, body any) write {
	return write{Key: key, user: c.user, verb: verb, subresource: subresource, manager: c.user.Name, body: body}
}

// Create makes an object. The key gives it its kind and its names.
func (c Client) Create(key Key, content fields.Map) (*Object, error) {
	w := c.write("create", key, "", content)
	return c.audited(w, func() (result, error) { return c.create(w, content) })
}

// Patch sends a merge patch.
func (c Client) Patch(key Key, patch fields.Map) (*Object, error) {
	w := c.write("patch", key, "", patch)
	return c.audited(w, func() (result, error) { return c.mergePatch(w, patch) })
}

// SetStatus replaces a status.
func (c Client) SetStatus(key Key, status fields.Map) (*Object, error) {
	w := c.write("update", key, "status", status)
	return c.audited(w, func() (result, error) {
		return c.modify(w, func(old fields.Map) (fields.Map, error) {
			content, _ := editable(old)
			content["status"] = status
			return content, nil
		})
	})
}

// Bind gives a pod a node.
func (c Client) Bind(pod *Object, node string) error {
	binding := fields.Map{"metadata": fields.Map{"name": pod.Name, "uid": pod.UID}, "target": fields.Map{"name": node}}
	w := c.write("create", pod.Key, "binding", binding)
	_, err := c.audited(w, func() (result, error) { return c.bind(w, binding) })
	return err
}

// Delete deletes the very object, and no later one of its name.
func (c Client) Delete(obj *Object, options metav1.DeleteOptions) error {
	options.Preconditions = metav1.NewUIDPreconditions(obj.UID)
	body := fields.Map{"preconditions": fields.Map{"uid": obj.UID}}
	if options.GracePeriodSeconds != nil {
		body["gracePeriodSeconds"] = *options.GracePeriodSeconds
	}
	w := c.write("delete", obj.Key, "", body)
	_, err := c.audited(w, func() (result, error) { return c.delete(w, options) })
	return err
}

// Evict is Delete by way of the eviction API.
func (c Client) Evict(pod *Object) error {
	w := c.write("create", pod.Key, "eviction", fields.Map{"deleteOptions": fields.Map{"preconditions": fields.Map{"uid": pod.UID}}})
	_, err := c.audited(w, func() (result, error) { return c.evict(w, *metav1.NewPreconditionDeleteOptions(pod.UID)) })
	return err
}

// Finalize removes a terminating namespace, which must be empty.
func (c Client) Finalize(namespace *Object) error {
	_, err := c.audited(c.write("update", namespace.Key, "finalize", nil), func() (result, error) {
		c.remove(c.user, namespace.Key)
		return result{Object: namespace, code: http.StatusOK}, nil
	})
	return err
}
