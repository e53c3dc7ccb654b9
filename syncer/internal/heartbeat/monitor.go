// Package heartbeat shows the workspace that the agent is alive, and shows the
// agent that the workspace is still the one that its copies are of. Each beat is
// stored on both sides: a workspace that has lost one was wiped or restored.
package heartbeat

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/program/schedule"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/internal/stored/record"
	"github.com/wsync-dev/wsync/internal/workspaces/connect"
	"github.com/wsync-dev/wsync/syncer/internal/traffic"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// The reasons to stop that end by themselves, unlike those of record.Hold.
const (
	TargetMissing = "TargetMissing"
	TargetTaken   = "TargetTaken"
)

// Stop is the error by which a monitor says that the workspace answers, but that
// nothing may be synced with it.
type Stop struct {
	Reason, Message string
	// Held is set if there may be copies that are kept from changing.
	Held bool
}

func (s *Stop) Error() string { return s.Message }

// HasTarget reports whether the workspace still has a SyncTarget that is the binding's to report on.
func (s *Stop) HasTarget() bool {
	return !slices.Contains([]string{TargetMissing, TargetTaken, APIBindingDeleted, WorkspaceDeleted}, s.Reason)
}

// Config sets up a Monitor.
type Config struct {
	Workspace *kube.Client
	Keeper    *Keeper
	Target    string
	// Holder identifies this cluster and binding on the Lease.
	Holder   string
	Interval time.Duration
	// Observe is told the outcome of each check or beat.
	Observe func(error)
	// Enrolment is nil for a workspace that was bound by hand.
	Enrolment *Enrolment
}

// Monitor is safe for concurrent use. Calls that overlap share their requests,
// but each is answered by requests that were sent after it was made.
type Monitor struct {
	Config
	leases        leases
	turn          chan struct{} // a lock that can be given up on; guards the rounds
	checks, beats round
}

type round struct {
	begun    atomic.Uint64
	finished uint64
	err      error
}

// NewMonitor makes a monitor. It sends nothing yet.
func NewMonitor(config Config) *Monitor {
	m := &Monitor{Config: config, turn: make(chan struct{}, 1)}
	m.leases = workspaceLeases{&m.Config}
	if config.Enrolment != nil {
		m.leases = exportLeases{workspaceLeases{&m.Config}, config.Enrolment, time.Now()}
	}
	return m
}

func (m *Monitor) share(ctx context.Context, r *round, do func() error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	arrived := r.begun.Load()
	select {
	case m.turn <- struct{}{}:
		defer func() { <-m.turn }()
	case <-ctx.Done():
	}
	if !schedule.Woke(ctx, "heartbeat check") {
		return ctx.Err()
	}
	if r.finished > arrived {
		return r.err
	}
	number := r.begun.Add(1)
	err := do()
	if ctx.Err() != nil {
		return ctx.Err() // this caller's business alone
	}
	r.finished, r.err = number, err
	m.Enrolment.note(func(s *seen) { s.failed = err != nil })
	m.Observe(err)
	return err
}

// Check returns nil if the workspace is the one on record. It only reads.
func (m *Monitor) Check(ctx context.Context) error {
	ctx = traffic.Unqueued(ctx)
	return m.share(ctx, &m.checks, func() error {
		_, _, err := m.check(ctx)
		return err
	})
}

// CheckWitnessed is Check for a deletion that needs no live read. Only an enrolled
// workspace needs it, where kcp deletes every object of an APIBinding that is deleted.
func (m *Monitor) CheckWitnessed(ctx context.Context) error {
	if m.Enrolment == nil {
		return nil
	}
	return m.Check(ctx)
}

// Beat checks the workspace and then stores a heartbeat. After it, any restore
// to an earlier state is noticed.
func (m *Monitor) Beat(ctx context.Context) error {
	ctx = traffic.Unqueued(ctx)
	return m.share(ctx, &m.beats, func() error {
		target, lease, err := m.check(ctx)
		if err != nil {
			return err
		}
		return m.beat(ctx, target, lease)
	})
}

// Begin is the first contact. It checks the workspace, and stores a heartbeat if one is due.
func (m *Monitor) Begin(ctx context.Context) error {
	ctx = traffic.Unqueued(ctx)
	return m.share(ctx, &m.checks, func() error {
		target, lease, err := m.check(ctx)
		if err != nil || m.leases.due() != checkAndBeat {
			return err
		}
		return m.beat(ctx, target, lease)
	})
}

// Keep does what is due at each interval. For an enrolled workspace at rest that is mostly nothing.
func (m *Monitor) Keep(ctx context.Context) error {
	switch m.leases.due() {
	case checkAndBeat:
		return m.Beat(ctx)
	case checkOnly:
		return m.Check(ctx)
	}
	return nil
}

// Checkpoints returns the recent places from which the workspace's history may be read, oldest first.
func (m *Monitor) Checkpoints(ctx context.Context) ([]record.Checkpoint, error) {
	return m.leases.checkpoints(ctx)
}

func (m *Monitor) beat(ctx context.Context, target, lease *unstructured.Unstructured) error {
	var deletions uint64
	m.Enrolment.note(func(s *seen) { deletions = s.deletions })
	now := after(lease)
	stored, err := m.Workspace.ApplyOver(ctx, kube.Leases, newLease(m.Target, m.Holder, Beat{now, m.leases.lasts()}), lease, marks.FieldManager)
	if err != nil {
		return fmt.Errorf("writing the heartbeat: %w", m.Workspace.Explain("workspace", err))
	}
	m.Enrolment.noteLease(stored)
	m.Enrolment.note(func(s *seen) { s.covered = deletions })
	return m.Keeper.Update(ctx, func(r *record.Record) {
		if m.Enrolment != nil && (r.TargetUID == "" || r.FirstHeartbeat.IsZero()) {
			r.FirstHeartbeat = now
		}
		r.TargetUID, r.LogicalCluster, r.Heartbeat = target.GetUID(), connect.LogicalCluster(m.Workspace.Host, target), now
		r.NoteCheckpoint(record.Checkpoint{Time: now, ResourceVersion: stored.GetResourceVersion()})
	})
}

// after returns the time of the heartbeat that follows a Lease's. That never goes backwards, even if
// this clock is behind the last replica's.
func after(lease *unstructured.Unstructured) time.Time {
	now := time.Now().Truncate(time.Microsecond)
	if last := renewed(lease); !now.After(last) {
		return last.Add(time.Microsecond)
	}
	return now
}

func newLease(name, holder string, beat Beat) *unstructured.Unstructured {
	return kube.Manifest(coordinationv1.SchemeGroupVersion, "Lease", &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: naming.SystemNamespace, Name: name},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity:       &holder,
			LeaseDurationSeconds: new(int32(beat.Lasts.Seconds())),
			RenewTime:            &metav1.MicroTime{Time: beat.At},
		},
	})
}

func spec(lease *unstructured.Unstructured) coordinationv1.LeaseSpec {
	if lease != nil {
		if typed, err := kube.As[coordinationv1.Lease](lease); err == nil {
			return typed.Spec
		}
	}
	return coordinationv1.LeaseSpec{}
}

func renewed(lease *unstructured.Unstructured) time.Time {
	if at := spec(lease).RenewTime; at != nil {
		return at.Time
	}
	return time.Time{}
}

func (m *Monitor) check(ctx context.Context) (target, lease *unstructured.Unstructured, err error) {
	known := m.Keeper.Record()
	target, lease, err = m.read(ctx, known)
	var claims *Stop
	// A kcp that is starting answers 404 for kinds that an APIBinding has bound.
	var targetsBound bool
	if m.Enrolment != nil && (err == nil || apierrors.IsNotFound(err) || apierrors.IsForbidden(err)) {
		// SyncTargets go with the APIBinding, so its deletion explains whatever has been read.
		binding, leaving := m.Enrolment.readAPIBinding(ctx, m.Workspace)
		if stop := new(Stop); errors.As(leaving, &stop) {
			return nil, nil, stop
		}
		if leaving != nil {
			return nil, nil, m.orHold(known, fmt.Errorf("reading the APIBinding: %w", m.explain(leaving)))
		}
		claims, targetsBound = m.Enrolment.judgeClaims(binding), binding.SchemaOf(v1alpha1.SyncTargets.GroupResource()) != ""
	}
	if known.Hold != nil {
		// A restore may be followed by a wipe, which calls for more care.
		if target != nil && target.GetUID() != known.TargetUID && known.Hold.Reason != record.TargetReplaced {
			return nil, nil, m.hold(ctx, new(replaced))
		}
		return nil, nil, m.stopFor(known.Hold)
	}
	if err != nil && (target != nil || targetsBound || !apierrors.IsNotFound(err)) {
		return nil, nil, m.explain(err)
	}
	if kube.GoneOrTerminating(target) {
		return nil, nil, &Stop{TargetMissing, fmt.Sprintf(
			"the workspace at %s has no SyncTarget %q, so nothing is synced or deleted; %s",
			m.Workspace.Host, m.Target, m.leases.advice().missingTarget), known.TargetUID != ""}
	}
	if holder := spec(lease).HolderIdentity; holder != nil && *holder != m.Holder {
		return nil, nil, &Stop{Reason: TargetTaken, Message: fmt.Sprintf(
			"the target %q is served by another cluster or binding (%s); choose another name, or, if that one is gone for good, delete the Lease %s/%s in the workspace",
			m.Target, *holder, naming.SystemNamespace, m.Target)}
	}
	hold := judge(known, target, connect.LogicalCluster(m.Workspace.Host, target), renewed(lease))
	if !known.Stored() {
		another, err := m.Keeper.madeForAnother(ctx, target.GetUID())
		if err != nil {
			return nil, nil, err
		}
		if another {
			hold = new(replaced)
		}
	}
	switch {
	case hold != nil:
		return nil, nil, m.hold(ctx, hold)
	case claims != nil:
		return nil, nil, claims
	}
	m.Enrolment.noteLease(lease)
	return target, lease, nil
}

// read leaves out the Lease where that cannot matter.
func (m *Monitor) read(ctx context.Context, known record.Record) (target, lease *unstructured.Unstructured, err error) {
	target, err = m.Workspace.Find(ctx, kube.Ref{Resource: v1alpha1.SyncTargets, Name: m.Target})
	if known.Hold == nil && !kube.GoneOrTerminating(target) {
		lease, err = m.Workspace.Find(ctx, kube.Ref{Resource: kube.Leases, Namespace: naming.SystemNamespace, Name: m.Target})
	}
	return target, lease, err
}

// orHold returns the hold on record in place of err, if there is one.
func (m *Monitor) orHold(known record.Record, err error) error {
	if known.Hold != nil {
		return m.stopFor(known.Hold)
	}
	return err
}

// hold records a hold, and returns it as an error.
func (m *Monitor) hold(ctx context.Context, hold *record.Hold) error {
	if err := m.Keeper.Update(ctx, func(r *record.Record) { r.Hold = hold }); err != nil {
		return err
	}
	return m.stopFor(hold)
}

var replaced = record.Hold{Reason: record.TargetReplaced, Message: "the SyncTarget is not the one that the copies were made for: the workspace was wiped, or made again"}

// judge compares the workspace with the record.
func judge(known record.Record, target metav1.Object, logicalCluster string, heartbeat time.Time) *record.Hold {
	switch {
	case known.TargetUID == "":
		return nil
	case known.TargetUID != target.GetUID() || known.LogicalCluster != logicalCluster:
		return new(replaced)
	case heartbeat.Before(known.Heartbeat):
		return &record.Hold{Reason: record.WorkspaceRestored, Message: "the workspace has lost the heartbeat of " +
			known.Heartbeat.UTC().Format(time.RFC3339) + ": it was restored to an earlier state"}
	}
	return nil
}

func (m *Monitor) stopFor(hold *record.Hold) *Stop {
	return &Stop{hold.Reason, fmt.Sprintf("%s; all writes are held until `wsync release %s`", hold.Message, m.Keeper.binding.Name), true}
}

func (m *Monitor) explain(err error) error {
	err = m.Workspace.Explain("workspace", err)
	if apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) {
		return fmt.Errorf("%w; nothing is synced or deleted meanwhile; if the workspace was wiped, or the agent's account or rights were removed, %s", err, m.leases.advice().missingRights)
	}
	return err
}
