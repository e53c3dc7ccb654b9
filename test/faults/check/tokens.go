package check

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/testbed/audit"
)

// This file has what the checkers know of the Secrets in the workspace to which pods' tokens are bound.
// All of the suite's pods have the default ServiceAccount, so a namespace has one token.

const tokenSecretPrefix = "wsync-token-"

// isToken takes a name in the cluster.
func isToken(ref history.Ref) bool {
	return ref.Resource == history.Secrets && strings.HasPrefix(ref.Name, tokenSecretPrefix)
}

// isBound reports whether an object of the workspace is a bound Secret.
func isBound(ref history.Ref, annotations map[string]string) bool {
	return isToken(ref) && strings.HasSuffix(annotations[history.Mirror], ":default/"+ref.Namespace+"/"+ref.Name)
}

// onBound reports whether an event in the workspace makes or deletes a bound Secret. Those
// are made with their mark. A real server's log leaves that out, and shows only whether the agent made them.
func (ev evidence) onBound(e audit.Event) bool {
	ref := nameOf(e)
	return isToken(ref) && (e.Verb == "create" || deletion(e)) && !slices.ContainsFunc(ev.inWorkspace[ref], func(made audit.Event) bool {
		marked := func(logged json.RawMessage) bool { return isBound(ref, decode[body](logged).Metadata.Annotations) }
		unlogged := len(made.Request) == 0 && made.ByAgent()
		return made.Verb == "create" && !unlogged && !marked(made.Request) && !marked(made.Response)
	})
}

// tokenUsers returns the workloads and the unfinished pods that named a token in a namespace of the cluster at a time.
func (ev evidence) tokenUsers(namespace string, at time.Time) []history.Ref {
	mayEnd := map[history.Ref]bool{} // has all users
	for _, write := range ev.Cluster.Where(possible, before(at)) {
		ref := nameOf(write)
		switch {
		case write.Namespace != namespace || !slices.Contains([]string{history.Deployments, history.StatefulSets, history.Jobs, history.Pods}, write.Resource):
		case write.Verb == "deletecollection":
			maps.DeleteFunc(mayEnd, func(user history.Ref, _ bool) bool { return user.Resource == write.Resource })
		case deletion(write), write.Subresource == "status" && mayEnd[ref]: // the log does not show a pod's phase
			delete(mayEnd, ref)
		case write.Created() && bytes.Contains(write.Response, []byte(tokenSecretPrefix)):
			made := decode[struct {
				Metadata struct{ Name string }
				Spec     struct{ RestartPolicy string }
			}](write.Response)
			ref.Name = made.Metadata.Name
			mayEnd[ref] = made.Spec.RestartPolicy == "Never" || made.Spec.RestartPolicy == "OnFailure"
		}
	}
	return slices.Collect(maps.Keys(mayEnd))
}

// revokedInUse reports whether a bound Secret was deleted while the cluster's Secret had its token, or
// anything used that. In a namespace that is being deleted, only pods count.
func (ev evidence) revokedInUse(e audit.Event) bool {
	var namespace string
	var inPlace, terminating bool
	for _, write := range ev.Cluster.Where(before(e.Received), ev.tookEffect) {
		switch ref, _ := ev.RefInCluster(write); {
		case write.Resource == history.Namespaces && ref.Name == e.Namespace && deletion(write):
			inPlace, terminating = false, true
		case ref.Namespace == e.Namespace && isToken(ref):
			namespace, inPlace = write.Namespace, !deletion(write)
			terminating = terminating && !inPlace
		}
	}
	return inPlace || slices.ContainsFunc(ev.tokenUsers(namespace, e.Received), func(user history.Ref) bool {
		return !terminating || user.Resource == history.Pods
	})
}

// tookEffect takes a write in the cluster. A deletion that lost its response counts, unless a later
// write has found the object. That says nothing of a namespace, which stays while it is emptied.
func (ev evidence) tookEffect(e audit.Event) bool {
	if e.Succeeded() || !possible(e) || !deletion(e) || namedUID(e) == "" {
		return e.Succeeded()
	}
	later := ev.inCluster[nameOf(e)].Where(func(next audit.Event) bool {
		return next.Received.After(e.Received) && (next.Succeeded() || !deletion(next))
	})
	return e.Resource == history.Namespaces || len(later) == 0 || later[0].Created() || !later[0].Succeeded()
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
		if !isBound(ref, secret.GetAnnotations()) {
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
