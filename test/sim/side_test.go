package sim

import (
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
	"github.com/wsync-dev/wsync/test/sim/controllers"
	"github.com/wsync-dev/wsync/test/sim/world"
	"github.com/wsync-dev/wsync/test/testbed/audit"
	"github.com/wsync-dev/wsync/test/testbed/expect"
)

// side is how a script reads, writes and waits on one server.
type side struct {
	world  *world.World
	client apiserver.Client
	// locate turns the workspace's key into this server's.
	locate func(apiserver.Key) apiserver.Key
}

func clusterSide(w *world.World, c *world.Cluster) side {
	return side{w, c.Admin, func(key apiserver.Key) apiserver.Key {
		if key == c.Binding() || key == c.Record() {
			return key
		}
		if key.Resource == apiserver.Namespaces {
			return namespaceNamed(c.Mapped(key.Name))
		}
		return c.CopyKey(key)
	}}
}

func inMain(resource, name string) apiserver.Key  { return world.In(world.Main, resource, name) }
func inSpare(resource, name string) apiserver.Key { return world.In(world.Spare, resource, name) }
func namespaceNamed(name string) apiserver.Key    { return world.In("", apiserver.Namespaces, name) }

func (s side) fail(format string, args ...any) {
	s.world.Failf(format, args...)
	panic(errScriptFailed)
}

func (s side) check(err error) {
	if err != nil {
		s.fail("%v", err)
	}
}

func (s side) until(what string, happened func() bool) {
	if !s.world.Until(world.Patience, happened) {
		s.fail("waited in vain for %s", what)
	}
}

func (s side) try(key apiserver.Key, expectations []expect.Expectation) (*unstructured.Unstructured, error) {
	obj := s.client.Get(key).Unstructured()
	if obj == nil {
		return nil, fmt.Errorf("%s does not exist", key)
	}
	for _, expectation := range expectations {
		if err := expectation(obj); err != nil {
			return nil, fmt.Errorf("%s: %w", key, err)
		}
	}
	return obj, nil
}

func (s side) get(key apiserver.Key, expectations ...expect.Expectation) *unstructured.Unstructured {
	obj, err := s.try(s.locate(key), expectations)
	s.check(err)
	return obj
}

// await judges each version once, as Until asks at every step.
func (s side) await(key apiserver.Key, expectations ...expect.Expectation) (obj *unstructured.Unstructured) {
	key = s.locate(key)
	var judged *apiserver.Object
	err := errors.New(key.String() + " does not exist")
	s.world.Until(world.Patience, func() bool {
		if now := s.client.Get(key); now != judged {
			judged = now
			obj, err = s.try(key, expectations)
		}
		return err == nil
	})
	s.check(err)
	return obj
}

func (s side) absent(key apiserver.Key) {
	if key = s.locate(key); s.client.Get(key) != nil {
		s.fail("%s should not exist", key)
	}
}

func (s side) awaitGone(key apiserver.Key) {
	key = s.locate(key)
	s.until(key.String()+" to go", func() bool { return s.client.Get(key) == nil })
}

func (s side) patch(key apiserver.Key, patch fields.Map) {
	_, err := s.client.Patch(s.locate(key), patch)
	s.check(err)
}

func (s side) delete(key apiserver.Key) {
	s.get(key)
	world.Delete(s.client, s.client.Get(s.locate(key)), metav1.DeletePropagationBackground)
}

// createOwned makes an object as its owner's controller would.
func (s side) createOwned(key, owner apiserver.Key, manifest fields.Map) {
	s.await(owner)
	_, err := s.client.Create(s.locate(key), world.WithMetadata(manifest, fields.Map{"ownerReferences": []any{controllers.Reference(s.client.Get(s.locate(owner)))}}))
	s.check(err)
}

// writes returns anybody's writes to objects of that key.
func (s side) writes(key apiserver.Key) audit.Events {
	key = s.locate(key)
	return s.client.Audit.Where(func(e audit.Event) bool { return world.In(e.Namespace, e.Resource, e.Name) == key })
}

// first returns the earliest of those that matches.
func (s side) first(key apiserver.Key, matches func(audit.Event) bool) audit.Event {
	found := s.writes(key).Where(matches)
	if len(found) == 0 {
		s.fail("the audit log has no such write to %s", key)
	}
	return found[0]
}

func heldFor(reason string) expect.Expectation {
	return expect.Is(`.metadata.labels.wsync\.dev/held`, reason)
}

func holding(count int) expect.Expectation {
	return expect.Is(".status.counts.held", fmt.Sprint(count))
}

func hasValue(value string) expect.Expectation { return expect.Is(".data.value", value) }

func homeIs(c *world.Cluster) expect.Expectation {
	return expect.Is(`.metadata.annotations.wsync\.dev/target`, c.Name)
}

var (
	isRunning       = expect.Is(".status.phase", "Running")
	isActive        = expect.Is(".status.active", "1")
	isComplete      = expect.Condition("Complete", "True")
	isTerminating   = expect.IsNot(".metadata.deletionTimestamp", "")
	hasOurFinalizer = expect.Has(".metadata.finalizers", history.Mark)
	hasNoFinalizer  = expect.Is(".metadata.finalizers", "")
)
