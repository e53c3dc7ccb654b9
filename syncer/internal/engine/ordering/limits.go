package ordering

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/events"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/syncer/internal/engine/reconcile"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// This file keeps a workload from overtaking the limits that the tenant has set for its
// namespace. The cluster applies those only as it admits a pod or a PVC.

var (
	quotas = schema.GroupResource{Resource: "resourcequotas"}
	// limits are the resources that have them.
	limits = []schema.GroupResource{quotas, {Resource: "limitranges"}}
)

// quotaPatience is how long the cluster's controller is given to take up a new quota.
const quotaPatience = 10 * time.Second

// isLimited reports whether a copy may be, or lead to, a pod or a PVC.
func isLimited(pair view.Pair) bool {
	res := pair.Resource
	return pair.Key.Namespace != "" && (res.Kind.Pod != nil || res.Name == kinds.Claims || !kinds.BuiltIn(res.Name) && !res.Kind.Passive)
}

// AwaitLimits returns nil once the limits' resources are listed, and adds the checks that tell whether the limits hold.
func (o *Order) AwaitLimits(p *reconcile.Pass, pair view.Pair, checks *reconcile.Checks) error {
	if !isLimited(pair) {
		return nil
	}
	namespace := pair.Key.Namespace
	checkPodSecurity(p, pair.Key, checks)
	for _, name := range limits {
		switch res, err := p.Resource(name); {
		case err == nil && (res == nil || res.Err() != nil && (res.Unserved() || p.Reported(p.Key))):
			// A resource that is stuck, and says why, fails alone.
		case err != nil, p.Synced(res) != nil:
			return reconcile.Waiting("the list of " + name.String())
		default:
			checks.List(kube.Ref{Resource: res.Workspace.Resource, Namespace: namespace}, func(live []*unstructured.Unstructured) error {
				return o.awaitAll(p, res, namespace, live)
			})
		}
	}
	return nil
}

func checkPodSecurity(p *reconcile.Pass, key report.Key, checks *reconcile.Checks) {
	if serves, _ := p.Serves(key.Namespace); !serves {
		return // its mapped namespace is no longer kept in step
	}
	checks.Object(kube.Ref{Resource: kube.Namespaces, Name: key.Namespace}, func(live *unstructured.Unstructured) error {
		if kube.GoneOrTerminating(live) || p.Renderer.EnforcesPodSecurity(live, p.MappedNamespace(key)) {
			return nil
		}
		return reconcile.Waiting("its namespace's Pod Security level to reach the cluster")
	})
}

// awaitAll passes over an object that is stuck, and says why: it fails alone.
func (o *Order) awaitAll(p *reconcile.Pass, res *view.Resource, namespace string, all []*unstructured.Unstructured) error {
	for _, live := range all {
		// One with a place in the order comes when the tenant says.
		if kube.GoneOrTerminating(res.AsOriginal(live)) || !o.place(live, namespace).Empty() {
			continue
		}
		limit, err := p.Pair(res, p.KeyOf(res.Name, namespace, live.GetName()))
		current := err == nil && limit.Original != nil && limit.Original.GetUID() == live.GetUID() && sameSpec(limit.Original, live)
		if !current || !isStuck(p, limit) && (!o.planner.InStep(p.Reader, limit) || awaitsController(p, limit)) {
			return reconcile.Waiting(fmt.Sprintf("%s %q to take effect in the cluster", res.Name, live.GetName()))
		}
	}
	return nil
}

// isStuck reports whether an original will not reach the cluster by itself, as when that refuses it.
func isStuck(p *reconcile.Pass, pair view.Pair) bool {
	return p.Reported(pair.Key) && !slices.Contains([]string{"", events.Waiting, events.Failed}, p.Ledger.Reason(pair.Key))
}

// sameSpec does not go by versions: these kinds have no generation, and a quota's status changes all the time.
func sameSpec(a, b *unstructured.Unstructured) bool {
	return reflect.DeepEqual(a.Object["spec"], b.Object["spec"])
}

// awaitsController reports whether a copy is a new quota with no status. Admission ignores it until then.
func awaitsController(p *reconcile.Pass, limit view.Pair) bool {
	left := quotaPatience - time.Since(limit.Copy.GetCreationTimestamp().Time)
	if left <= 0 || len(fields.Object(limit.Copy.Object, "spec", "hard")) == 0 || len(fields.Object(limit.Copy.Object, "status", "hard")) > 0 {
		return false
	}
	p.After(left)
	return true
}
