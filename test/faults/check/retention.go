package check

import (
	"regexp"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/utils/ptr"

	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/testbed/audit"
)

// This file plays the requests about a StatefulSet as a plain cluster would take them. Where that
// cluster's own controllers race, either outcome passes. What the agent wrote never dooms a PVC: it only
// tells which of the tenant's requests the cluster had got by then.

const (
	// controllerLag is how long the StatefulSet controller of a busy machine may act on a spec that has been replaced.
	controllerLag = 10 * time.Second
	// podExit is how long a pod may take to go, even on an idle cluster.
	podExit = 2 * time.Second
)

var setClaimName = regexp.MustCompile(`^` + history.ClaimTemplate + `-(.+)-(\d+)$`)

// setOf returns the StatefulSet and the ordinal that a PVC is named for.
func setOf(claim history.Ref) (set history.Ref, ordinal int32, ok bool) {
	parts := setClaimName.FindStringSubmatch(claim.Name)
	if claim.Resource != history.Claims || parts == nil {
		return history.Ref{}, 0, false
	}
	n, err := strconv.ParseInt(parts[2], 10, 32)
	return history.Ref{Resource: history.StatefulSets, Namespace: claim.Namespace, Name: parts[1]}, int32(n), err == nil
}

func isSetClaim(ref history.Ref) bool {
	_, _, ok := setOf(ref)
	return ok
}

// setState is what the checker reads of a StatefulSet. The tenant's writes have all of it.
type setState struct {
	revision                          string
	replicas                          int32
	deletesWithSet, deletesWhenScaled bool
}

func readSet(raw []byte) setState {
	set := decode[appsv1.StatefulSet](raw)
	policy := ptr.Deref(set.Spec.PersistentVolumeClaimRetentionPolicy, appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
	const deletes = appsv1.DeletePersistentVolumeClaimRetentionPolicyType
	return setState{set.Labels[history.Revision], ptr.Deref(set.Spec.Replicas, 1), policy.WhenDeleted == deletes, policy.WhenScaled == deletes}
}

// setRequest is a request of the tenant's, with the state that it leaves or deletes.
type setRequest struct {
	setState
	at time.Time
	// deletes is also set for an edit of a set that is being deleted.
	creates, deletes bool
}

// replica is one ordinal of a StatefulSet, up to the deletion of its PVC.
type replica struct {
	ordinal  int32
	requests []setRequest
	// first is the index of the request that the cluster was following when it made the PVC. Earlier
	// ones were about an earlier PVC of that name.
	first int
	// copy and pod are the writes to those in the cluster.
	copy, pod audit.Events
	// autoscaled and drifted are set if an autoscaler or the admin may have asked for this ordinal.
	autoscaled, drifted bool
}

func (ev evidence) replicaOf(lost lostClaim) replica {
	set, ordinal, _ := setOf(lost.Ref)
	earlier, namespace := before(lost.deletion.Received), lost.deletion.Namespace
	r := replica{
		ordinal: ordinal,
		copy:    ev.inCluster[history.Ref{Resource: history.StatefulSets, Namespace: namespace, Name: set.Name}].Where(earlier),
		pod:     ev.inCluster[history.Ref{Resource: history.Pods, Namespace: namespace, Name: set.Name + "-" + strconv.Itoa(int(ordinal))}],
	}
	var state setState
	for _, e := range ev.inWorkspace[set].Where(byPerson, earlier) {
		if !deletion(e) {
			state = readSet(e.Request)
		}
		r.requests = append(r.requests, setRequest{state, e.Received, e.Created(), deletion(e) || decode[body](e.Response).Metadata.DeletionTimestamp != nil})
	}
	for _, e := range r.copy.Where(audit.Event.ByAgent, before(lost.made.Add(-controllerLag))) {
		r.first = max(r.first, r.requestOf(e))
	}
	r.autoscaled = slices.ContainsFunc(ev.autoscalersOf(set).Where(earlier), func(e audit.Event) bool {
		return decode[autoscalingv2.HorizontalPodAutoscaler](e.Request).Spec.MaxReplicas > ordinal
	})
	r.drifted = slices.ContainsFunc(r.copy.Where(byPerson), func(e audit.Event) bool {
		return ptr.Deref(decode[appsv1.StatefulSet](e.Request).Spec.Replicas, 0) > ordinal
	})
	return r
}

// requestOf returns the index of the request that a write to the copy carried, or -1.
func (r replica) requestOf(write audit.Event) int {
	revision := decode[body](write.Response).Metadata.Labels[history.Revision]
	return slices.IndexFunc(r.requests, func(request setRequest) bool { return revision != "" && request.revision == revision })
}

// causeInSet returns the retention policy by which a plain cluster may have deleted a PVC, or "".
func (ev evidence) causeInSet(lost lostClaim) string {
	switch r := ev.replicaOf(lost); {
	case r.scaledAway():
		return "by whenScaled"
	case r.setDeleted():
		return "by whenDeleted"
	case r.copyDeleted():
		return "with a copy that the admin deleted"
	}
	return ""
}

// setDeleted reports whether the tenant deleted a set that had had the replica, and then said Delete.
func (r replica) setDeleted() bool {
	had := false
	for i, request := range r.requests {
		had = had && !request.creates || request.replicas > r.ordinal
		if i >= r.first && request.deletes && request.deletesWithSet && (had || r.autoscaled || r.drifted) {
			return true
		}
	}
	return false
}

// copyDeleted reports whether the admin deleted the copy after it may have owned the PVC. That deletion
// does not wait for the tenant's edits.
func (r replica) copyDeleted() bool {
	return slices.ContainsFunc(r.copy.Where(deletion, byPerson), func(d audit.Event) bool {
		return r.first < len(r.requests) && d.Received.After(r.requests[r.first].at) &&
			slices.ContainsFunc(r.requests[r.first:], func(request setRequest) bool { return request.deletesWithSet && request.at.Before(d.Received) })
	})
}

// scaledAway reports whether the tenant removed the replica under whenScaled: Delete. The end of an
// autoscaler or of the admin's drift removes none.
func (r replica) scaledAway() bool {
	// An autoscaled copy gets a new count later than the rest of the request.
	from := r.first + 1
	for i := 1; r.autoscaled && i <= r.first; i++ {
		if r.requests[i].replicas != r.requests[i-1].replicas {
			from = i
		}
	}
	removal := -1 // the request since which the replica has been surplus
	for i := 1; i < len(r.requests); i++ {
		request, previous := r.requests[i], r.requests[i-1]
		switch {
		case request.creates || request.replicas > r.ordinal:
			removal = -1
		case previous.replicas > r.ordinal, previous.replicas != request.replicas && (r.autoscaled || r.drifted):
			removal = i
		}
		if i >= from && removal >= 0 && request.deletesWhenScaled && (removal == i || r.mayLinger(removal, i)) {
			return true
		}
	}
	return false
}

// mayLinger reports whether the pod that one request removed may still have been there for a later one,
// whose policy the controller then applies to it.
func (r replica) mayLinger(removal, later int) bool {
	at := r.requests[later].at
	if at.Sub(r.requests[removal].at) < podExit {
		return true
	}
	// Otherwise only if the cluster got the removal by itself, and was slow.
	arrivals := r.copy.Where(audit.Event.ByAgent, func(e audit.Event) bool {
		i := r.requestOf(e)
		return i >= removal && i < later && readSet(e.Response).replicas <= r.ordinal
	})
	next := r.pod.Where(func(e audit.Event) bool { return e.Completed.After(at) && (e.Created() || deletion(e)) })
	return len(arrivals) > 0 && (at.Sub(arrivals[0].Received) < controllerLag || len(next) > 0 && deletion(next[0]))
}
