package leave

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/program/schedule"
	"github.com/wsync-dev/wsync/internal/program/version"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/record"
	"github.com/wsync-dev/wsync/internal/workspaces/credentials"
	"github.com/wsync-dev/wsync/internal/workspaces/kcp"
	"github.com/wsync-dev/wsync/syncer/internal/shards"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// This file gathers the facts for a verdict.

// judge asks the servers whether a binding's workspace has left.
func (w *watcher) judge(ctx context.Context, binding *v1alpha1.WorkspaceBinding) (verdict, error) {
	f, err := w.gather(ctx, binding)
	return weigh(f), err
}

// gather asks the endpoint only if the verdict needs that.
func (w *watcher) gather(ctx context.Context, binding *v1alpha1.WorkspaceBinding) (f facts, err error) {
	witnessed := func() bool {
		return f.established && binding.Annotations[marks.DeletionSeen] != "" || w.witness.saw(binding.Spec.Enrolment.APIBindingUID)
	}
	f = facts{established: binding.Annotations[marks.LeftAt] != "", missing: binding.Annotations[marks.MissingSince] != ""}
	if leftAt, err := time.Parse(time.RFC3339, binding.Annotations[marks.LeftAt]); err == nil {
		f.recent = time.Since(leftAt) < restorePatience
	}
	if f.workspace, err = askWorkspace(ctx, w.cluster, binding); err != nil {
		return f, err
	}
	f.witnessed = witnessed()
	if weigh(f) != askEndpoint {
		return f, nil
	}
	listed, err := w.lister.list(ctx, w.shard)
	if err != nil {
		return f, err
	}
	known, err := record.Load(ctx, w.cluster, binding)
	if err != nil {
		return f, w.cluster.Explain("cluster", err)
	}
	f.witnessed = witnessed()
	f.addEndpoint(listed, binding, known.Heartbeat, w.ownBindings())
	return f, nil
}

func askWorkspace(ctx context.Context, cluster *kube.Client, binding *v1alpha1.WorkspaceBinding) (answer, error) {
	config, _, err := credentials.Read(ctx, cluster, binding)
	if errors.Is(err, credentials.ErrMissing) {
		return refused, nil // the workspace would refuse a request without a token
	}
	if err != nil {
		return unasked, err
	}
	config.UserAgent = version.AgentUserAgent()
	schedule.From(ctx).Route(config)
	workspace, err := kube.New(config)
	if err != nil {
		return unasked, err
	}
	workspace.ScheduleBy(schedule.From(ctx))
	enrolment := binding.Spec.Enrolment
	apiBinding, err := workspace.Find(ctx, kube.Ref{Resource: kcp.APIBindings, Name: enrolment.APIBinding})
	if err == nil && (kube.GoneOrTerminating(apiBinding) || apiBinding.GetUID() != enrolment.APIBindingUID) {
		return deleted, nil
	}
	if err != nil && !isRefusal(err) {
		return unasked, workspace.Explain("workspace", err)
	}
	switch logicalCluster, clusterErr := workspace.Get(ctx, kube.Ref{Resource: kube.LogicalClusters, Name: "cluster"}); {
	case clusterErr == nil && kube.Terminating(logicalCluster):
		return deleted, nil
	case clusterErr != nil && !isRefusal(clusterErr):
		return unasked, workspace.Explain("workspace", clusterErr)
	case err != nil:
		return refused, nil
	}
	return alive, nil
}

func isRefusal(err error) bool { return apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) }

// listing is an endpoint's APIBindings.
type listing struct {
	// terminating has an entry for each, and workspaces one for each logical cluster that has any.
	terminating map[types.UID]bool
	workspaces  map[string]bool
}

// addEndpoint adds what a listing tells. peers are the endpoint's bindings, and heard is the workspace's last heartbeat.
func (f *facts) addEndpoint(listed listing, binding *v1alpha1.WorkspaceBinding, heard time.Time, peers []*unstructured.Unstructured) {
	enrolment := binding.Spec.Enrolment
	terminating, present := listed.terminating[enrolment.APIBindingUID]
	f.endpoint = deleted
	if present && !terminating {
		f.endpoint = alive
	}
	f.witnessed = f.witnessed || terminating
	f.rebound = !present && listed.workspaces[enrolment.LogicalCluster]
	if created := binding.CreationTimestamp.Time; heard.Before(created) {
		heard = created
	}
	for _, peer := range peers {
		f.restored = f.restored || peer.GetName() != binding.Name && heldForRestore(peer)
		// A workspace that has joined since may have been made after a wipe, and so proves nothing.
		if peer.GetName() == binding.Name || marks.Annotation(peer, marks.LeftAt) != "" || peer.GetCreationTimestamp().After(heard) {
			continue
		}
		f.older++
		if _, present := listed.terminating[types.UID(fields.String(peer.Object, "spec", "enrolment", "apiBindingUID"))]; present {
			f.olderPresent++
		}
	}
}

// heldForRestore reports whether a binding that is in service has found its workspace restored.
func heldForRestore(binding *unstructured.Unstructured) bool {
	held := fields.Find(binding.Object, "type", v1alpha1.ConditionHeld, "status", "conditions")
	return marks.InService(binding) && fields.String(held, "reason") == record.WorkspaceRestored
}

// restores remembers which bindings are held for a restore.
type restores struct {
	mu   sync.Mutex
	held map[string]bool
}

// note reports whether the binding is the first to be held.
func (r *restores) note(binding string, held bool) (first bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !held {
		delete(r.held, binding)
		return false
	}
	first = len(r.held) == 0
	r.held[binding] = true
	return first
}

func (r *restores) noticed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.held) > 0
}

// lister reads an endpoint's APIBindings. Calls that overlap share a request, but each is
// answered by one that was sent after it was made.
type lister struct {
	begun atomic.Uint64

	mu       sync.Mutex // guards all below
	finished uint64
	last     listing
	err      error
}

// list reads those of all workspaces, as kcp may answer 403 for one that has no APIBinding.
func (l *lister) list(ctx context.Context, shard *shards.Shard) (listing, error) {
	if !shard.Usable() {
		return listing{}, shard.Health().Err
	}
	arrived := l.begun.Load()
	schedule.From(ctx).Lock(&l.mu)
	defer l.mu.Unlock()
	if l.finished > arrived {
		return l.last, l.err
	}
	l.finished = l.begun.Add(1)
	l.last, l.err = listing{terminating: map[types.UID]bool{}, workspaces: map[string]bool{}}, nil
	if _, err := shard.Wildcard().Visit(ctx, kube.Ref{Resource: kcp.APIBindings}, metav1.ListOptions{}, func(obj *unstructured.Unstructured) error {
		l.last.terminating[obj.GetUID()] = kube.Terminating(obj)
		l.last.workspaces[marks.Annotation(obj, kcp.ClusterAnnotation)] = true
		return nil
	}); err != nil {
		l.err = fmt.Errorf("listing the APIExport's APIBindings: %w", shard.Wildcard().Explain("shard", err))
	}
	return l.last, l.err
}

// witnessMemory bounds what a tenant's deletions can make the agent remember.
const witnessMemory = time.Hour

// witness remembers the APIBindings that a watch has shown terminating. Its DELETED alone
// proves nothing, as kcp also sends that for an object that the virtual workspace hides.
type witness struct {
	mu   sync.Mutex
	seen map[types.UID]time.Time
}

func (w *witness) note(old, next *unstructured.Unstructured) {
	apiBinding := cmp.Or(next, old)
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case kube.Terminating(apiBinding):
		maps.DeleteFunc(w.seen, func(_ types.UID, at time.Time) bool { return time.Since(at) > witnessMemory })
		w.seen[apiBinding.GetUID()] = time.Now()
	case next != nil:
		delete(w.seen, next.GetUID()) // a restore has undone the deletion
	}
}

func (w *witness) saw(apiBinding types.UID) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, seen := w.seen[apiBinding]
	return seen
}
