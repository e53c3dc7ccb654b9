package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/events"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/placement"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/syncer/internal/decide"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
	"github.com/wsync-dev/wsync/syncer/internal/queue"
	"github.com/wsync-dev/wsync/syncer/internal/report"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// This file claims namespaces for this target, and hands them over.

const (
	// claimPatience is how long a better target is given to claim a namespace.
	claimPatience = 10 * time.Second
	// claimRecheck is how often an open question of placement is looked at.
	claimRecheck = time.Second
)

// vacancy is a namespace without a claim.
type vacancy struct {
	since time.Time
	// former is the home that it had, if the engine saw it lose that.
	former string
}

// claiming is the memory of the claims' queue.
type claiming struct {
	queue     *queue.Queue[string]
	vacancies sync.Map // the namespace's name to a vacancy
	// starts is held for reading from the last look at a run's standing until its
	// copy is made, so that a hand-over can wait for those under way.
	starts sync.RWMutex
}

// claimKey keeps a namespace's trouble with placement apart from its other ones.
func claimKey(namespace string) report.Key { return namespaceKey(namespace, "") }

func (e *Engine) claimChanged(event informer.Event) {
	name := event.Object().GetName()
	if former := placement.ReadClaim(event.Old).Home(); event.New != nil && former != "" && len(placement.ReadClaim(event.New)) == 0 {
		e.claiming.vacancies.Store(name, vacancy{time.Now(), former})
	}
	if fleet := e.fleet.Load(); fleet != nil && event.New == nil {
		fleet.standings.Delete(name)
	}
	e.claiming.queue.Add(name)
}

func (e *Engine) syncClaim(ctx context.Context, name string) (result queue.Result) {
	key := claimKey(name)
	defer e.contain(ctx, key, &result)
	original, fleet := e.namespaces.Get("", name), e.ownFleet()
	if !e.wasFounded.Load() || fleet == nil {
		return result // every namespace is queued again when that changes
	}
	standing, _ := e.standing(name)
	if standing.Role != placement.Unplaced {
		e.claiming.vacancies.Delete(name)
	}
	// What is wrong with another target's namespace is for that one to report.
	others := standing.Role == placement.Elsewhere && !going(original) && !fleet.MayJoin(e.me(), placement.ReadNamespace(original))
	if going(original) || naming.IsSystem(name) || standing.Role == placement.Outside || others {
		e.ledger.Forget(key)
		return result
	}
	if err := e.stepClaim(ctx, fleet.Fleet, original, standing); err != nil {
		result = e.fail(ctx, key, original, err)
		result.After = claimRecheck
		return result
	}
	e.ledger.Forget(key)
	return result
}

func (e *Engine) stepClaim(ctx context.Context, fleet placement.Fleet, original *unstructured.Unstructured, standing placement.Standing) error {
	namespace := placement.ReadNamespace(original)
	if namespace.Err != nil {
		return &problem{Problem: report.Problem{Reason: events.Refused, Message: "the namespace stays where it is: " + namespace.Err.Error()}}
	}
	key := namespaceKey(namespace.Name, e.Mapper.Namespace(namespace.Name))
	if len(standing.Members) == 0 && e.mappedNamespace(key) != nil && !e.knowsWhatMoved() {
		return errUnlisted
	}
	s := placement.Situation{
		Me: e.me(), Alive: func(string) bool { return false }, Load: e.load,
		Holds: len(standing.Members) == 0 && e.holds(key, original),
	}
	if standing.Contested {
		lapses, err := e.readPeers(ctx)
		if err != nil {
			return err
		}
		s.Alive = lapses.Alive
	}
	if standing.Role == placement.Unplaced {
		stored, _ := e.claiming.vacancies.LoadOrStore(namespace.Name, vacancy{since: time.Now()})
		s.Former, s.Overdue = stored.(vacancy).former, time.Since(stored.(vacancy).since) > claimPatience
	}
	var running []string
	if standing.Role == placement.Leaving {
		running, _ = e.runsUnderWay(key, func(k *kind) ([]*unstructured.Unstructured, error) { return k.copies.In(key.ClusterNamespace), nil })
	}
	s.Busy = len(running) > 0
	if !slices.Equal(fleet.Next(namespace, s), namespace.Claim) {
		return e.storeClaim(ctx, key, original, s)
	}
	switch {
	case s.Busy:
		return e.waitingForRuns(running)
	case standing.Role == placement.Leaving:
		return waiting(fmt.Sprintf("a target to take the namespace over from %q: one that is eligible, alive and not cordoned", e.me()))
	case standing.Role == placement.Unplaced && len(standing.Members) > 0:
		return waiting(fmt.Sprintf("target %q, which is no longer eligible, to hand the namespace over; if it is gone for good, delete its SyncTarget", standing.Members.Home()))
	case standing.Role == placement.Unplaced:
		return waiting("a target to claim the namespace: one that is eligible, alive and not cordoned")
	}
	return nil
}

// holds reports whether the cluster runs a namespace's workloads, or is to adopt them.
func (e *Engine) holds(key report.Key, original *unstructured.Unstructured) bool {
	mapped := e.mappedNamespace(key)
	same := marks.Annotation(mapped, marks.OriginalUID) == string(original.GetUID()) || marks.Annotation(mapped, marks.Release) == string(decide.ReleaseAdopt)
	return !going(mapped) && same && !e.hasMoved(key)
}

// load counts the namespaces that a target serves.
func (e *Engine) load(target string) (count int) {
	for _, namespace := range e.namespaces.All() {
		if slices.Contains(placement.ReadClaim(namespace), target) {
			count++
		}
	}
	return count
}

// storeClaim decides again on the targets and runs as they are now, and writes the
// result unless the namespace has changed.
func (e *Engine) storeClaim(ctx context.Context, key report.Key, original *unstructured.Unstructured, s placement.Situation) error {
	targets, err := listAll(ctx, e.Workspace, kube.Ref{Resource: v1alpha1.SyncTargets})
	if err != nil {
		return e.inWorkspace(err)
	}
	fleet, namespace := placement.ReadFleet(targets), placement.ReadNamespace(original)
	var unwatched []string
	if slices.Contains(namespace.Claim, e.me()) {
		before := e.kinds()
		e.Workspace.Scheduler.Lock(&e.claiming.starts)
		running, err := e.runsUnderWay(key, func(k *kind) ([]*unstructured.Unstructured, error) {
			return listAll(ctx, e.Cluster.Client, kube.Ref{Resource: k.cluster.Resource, Namespace: key.ClusterNamespace})
		})
		e.claiming.starts.Unlock()
		if err == nil {
			unwatched, err = e.unwatchedRuns(ctx, key)
		}
		if err != nil {
			return e.inCluster(err)
		}
		// A resource that was paired anew meanwhile may have been in neither answer.
		if slices.ContainsFunc(e.kinds(), func(k *kind) bool { return !slices.Contains(before, k) }) {
			return waiting("the caches to catch up")
		}
		s.Busy = len(running)+len(unwatched) > 0
	}
	claim := fleet.Next(namespace, s)
	if slices.Equal(claim, namespace.Claim) && len(unwatched) > 0 {
		return e.waitingForRuns(unwatched)
	}
	if slices.Equal(claim, namespace.Claim) {
		return waiting("the caches to catch up")
	}
	if _, err := e.Workspace.PatchMetadata(ctx, kube.Namespaces, original, fields.Map{"annotations": mergePatch(claim.Annotations())}); err != nil {
		return e.inWorkspace(err)
	}
	e.wrote(key, "claim")
	e.Log.Info("placed a namespace", "namespace", key.Namespace, "targets", strings.Join(claim, ","))
	return nil
}
