package invariants

import (
	"slices"
	"strings"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
	"github.com/wsync-dev/wsync/test/sim/world"
)

// checkOneMirror judges an object that the agent has made in the workspace.
func (c *checker) checkOneMirror(made *object) {
	source := made.Annotation(history.SourceUID)
	if source == "" {
		return
	}
	for _, other := range c.Tenant.List(made.Resource, made.Namespace) {
		if other != made && other.Live() && other.Annotation(history.SourceUID) == source {
			c.Failf("one source has two mirrors, %s and %s", other.Key, made.Key)
		}
	}
}

// counterpart returns the original or the mirror of the cluster's object with that UID, or nil. inWorkspace
// is where that would be.
func (c *checker) counterpart(inWorkspace key, uid any) *object {
	inCluster, shown := c.East.Copy(inWorkspace), c.Tenant.Get(inWorkspace)
	if inCluster == nil || inCluster.UID != uid || shown == nil {
		return nil
	}
	if shown.Annotation(history.SourceUID) == inCluster.UID || c.East.IsCopy(inCluster) && originalUID(inCluster) == shown.UID {
		return shown
	}
	return nil
}

// checkOwners is for a time of rest: a mirror has the counterparts of its source's owners.
func (c *checker) checkOwners() {
	for _, mirror := range slices.Concat(c.Tenant.List(apiserver.Pods, ""), c.Tenant.List(apiserver.Claims, "")) {
		for _, owner := range c.dueOwners(mirror) {
			if !owns(owner, mirror) {
				c.Failf("the mirror %s lacks its owner %s", mirror.Key, owner.Key)
			}
		}
	}
}

// checkOwnersKept judges a write to a pod's mirror. A PVC's source may lose an owner and get it back.
func (c *checker) checkOwnersKept(change apiserver.Change) {
	for _, owner := range c.dueOwners(change.New) {
		if owner.Live() && owns(owner, change.Old) && !owns(owner, change.New) {
			c.Failf("the mirror %s was cut off from its owner %s", change.New.Key, owner.Key)
		}
	}
}

// dueOwners returns the counterparts of the owners of a mirror's source.
func (c *checker) dueOwners(mirror *object) (owners []*object) {
	source := c.East.Copy(mirror.Key)
	if source == nil || mirror.Annotation(history.SourceUID) != source.UID {
		return nil
	}
	for _, ref := range source.Owners() {
		if owner := c.counterpart(mirror.OwnerKey(ref), ref["uid"]); owner != nil {
			owners = append(owners, owner)
		}
	}
	return owners
}

func owns(owner, obj *object) bool {
	return slices.ContainsFunc(obj.Owners(), func(ref fields.Map) bool { return ref["uid"] == owner.UID })
}

// checkEvents is for a time of rest: each of the cluster's Events about a pod is on its counterpart.
func (c *checker) checkEvents() {
	for _, namespace := range []string{world.Main, world.Spare, world.Moving} {
		relayed := map[[2]string]bool{}
		for _, event := range c.Tenant.List(apiserver.Events, namespace) {
			version, _, _ := strings.Cut(event.Annotation(history.Hashes), ".")
			relayed[[2]string{version, fields.String(event.Content, "involvedObject", "uid")}] = true
		}
		for _, event := range c.East.Admin.List(apiserver.Events, c.East.Mapped(namespace)) {
			about := fields.Object(event.Content, "involvedObject")
			subject := c.counterpart(world.In(namespace, apiserver.Pods, fields.String(about, "name")), about["uid"])
			if subject != nil && !relayed[[2]string{event.Version(), subject.UID}] {
				c.Failf("the cluster's Event %s was not relayed to %s", event.Name, subject.Key)
			}
		}
	}
}
