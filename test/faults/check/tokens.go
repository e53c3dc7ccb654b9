package check

import (
	"slices"
	"strings"

	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/testbed/audit"
)

// This file has what the checkers know of the Secrets in the workspace to which pods' tokens are bound.
// All of the suite's pods have the default ServiceAccount, so a namespace has one token.

// isToken takes a name on either side.
func isToken(ref history.Ref) bool {
	return ref.Resource == history.Secrets && strings.HasPrefix(ref.Name, "wsync-token-")
}

// hasWorkload reports whether the namespace of an event in the cluster had a Deployment or a StatefulSet just then.
func (ev evidence) hasWorkload(e audit.Event) bool {
	live := map[history.Ref]bool{}
	for _, write := range ev.Cluster.Where(possible, before(e.Received)) {
		switch {
		case write.Namespace != e.Namespace || write.Resource != history.Deployments && write.Resource != history.StatefulSets:
		case write.Verb == "deletecollection":
			clear(live)
		case deletion(write):
			delete(live, nameOf(write))
		case write.Created():
			live[nameOf(write)] = true
		}
	}
	return len(live) > 0
}

// revokedInUse reports whether a bound Secret was deleted while the cluster's Secret had its token.
func (ev evidence) revokedInUse(e audit.Event) (inUse bool) {
	for _, write := range ev.Cluster.Where(audit.Event.Succeeded, before(e.Received)) {
		switch ref, _ := ev.RefInCluster(write); {
		case write.Resource == history.Namespaces && ref.Name == e.Namespace && deletion(write):
			inUse = false
		case ref.Namespace == e.Namespace && isToken(ref):
			inUse = !deletion(write)
		}
	}
	return inUse
}

// tokensInStep returns the bound Secrets of a state that outlast their tokens, and the tokens that are revoked.
func tokensInStep(state history.State) error {
	var f findings
	var boundTo []string
	for ref, secret := range state.Cluster {
		if isToken(ref) {
			boundTo = append(boundTo, decode[struct{ BoundUID string }]([]byte(secret.GetAnnotations()[history.Mark+"token"])).BoundUID)
		}
	}
	known := []string{""}
	for ref, secret := range state.Workspace {
		if !isToken(ref) || !isMirror(secret) {
			continue
		}
		known = append(known, string(secret.GetUID()))
		if !slices.Contains(boundTo, string(secret.GetUID())) {
			f.add("no token is bound to %s", ref)
		}
	}
	for _, uid := range boundTo {
		if !slices.Contains(known, uid) {
			f.add("a token is bound to the Secret %s, which is gone", uid)
		}
	}
	return f.err()
}
