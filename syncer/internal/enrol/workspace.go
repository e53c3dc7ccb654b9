package enrol

import (
	"cmp"
	"context"
	"time"

	"k8s.io/utils/ptr"

	"github.com/wsync-dev/wsync/internal/program/schedule"
)

// This file takes each workspace from a change, through a decision, to a task and its outcome.

const (
	// workers is how many of a shard's workspaces have a task running at once.
	workers = 8
	// A failed task is tried again after firstRetry, and then ever less often. It is reported from its shownAfter-th failure on.
	firstRetry, lastRetry = 250 * time.Millisecond, 5 * time.Minute
	shownAfter            = 3
	// urgentJoins is for how many failures a join goes ahead of the shard's other tasks. They take four minutes.
	urgentJoins = 10
	// taskPause follows a task that went well. It lets the caches catch up, and slows a tenant who undoes each write.
	taskPause = 250 * time.Millisecond
)

// workspace is what the enroller keeps of one that has an APIBinding or a binding.
type workspace struct {
	entry
	clash, told problem
	lastRepair  lastRepair

	// changes counts what may have changed the decision.
	changes int
	// next is the task that is called for, or nil.
	next *job
	// running is nil unless a task is. done is the last one that went well.
	running   *job
	done      attempt
	hasTurn   bool
	failures  int
	failure   problem
	failedOn  *shard
	notBefore time.Time
	timer     *time.Timer
}

// attempt tells one job from another.
type attempt struct {
	task    task
	changes int
}

// job is a task with the facts that called for it.
type job struct {
	attempt
	paced bool
	// refusal is what a refuse is to tell.
	refusal problem
	facts   facts
	shard   *shard
}

// touch has a workspace assessed, for a change that no task has seen.
func (e *enroller) touch(logicalCluster string) *workspace {
	w := e.workspaces[logicalCluster]
	if w == nil {
		w = &workspace{entry: entry{logicalCluster: logicalCluster}}
		e.workspaces[logicalCluster] = w
	}
	w.changes++
	e.touched.ordinary.add(w)
	return w
}

func (e *enroller) touchAll() {
	for logicalCluster := range schedule.Range(e.Cluster.Scheduler, e.workspaces) {
		e.touch(logicalCluster)
	}
}

// endBackoffs is for when a shard has recovered, as its outage may be why tasks have failed.
func (e *enroller) endBackoffs(recovered *shard) {
	for _, w := range e.workspaces {
		if w.failures > 0 && w.failedOn == recovered {
			w.notBefore = time.Time{}
		}
	}
}

func (e *enroller) assessTouched(ctx context.Context) {
	known := func(w *workspace) bool { return e.workspaces[w.logicalCluster] == w }
	for w := e.touched.next(known); w != nil && ctx.Err() == nil; w = e.touched.next(known) {
		e.assess(w)
	}
}

func (e *enroller) assess(w *workspace) {
	f, s, err := e.gather(w)
	if err != nil {
		e.connection.Log.Error("cannot read a workspace's objects", "logicalCluster", w.logicalCluster, "cause", err)
		return
	}
	d := decide(f)
	if f.apiBinding == nil {
		w.clash, w.told = problem{}, problem{}
	}
	if f.binding == nil || complaintOf(f.binding) == "" {
		w.lastRepair.complaint = ""
	}
	if d.task == "" && w.failures > 0 {
		w.failures, w.failure, w.notBefore = 0, problem{}, time.Time{}
	}
	e.ledger.count(&w.entry, d.counts, f.knownPath(), cmp.Or(d.problem, w.failure))
	var created time.Time
	if f.apiBinding != nil {
		created = f.apiBinding.CreationTimestamp.Time
	}
	if w.running != nil && w.running.task == join {
		// The task may yet make the binding, whatever has changed since it began.
		d.holdsSeat, w.seat = true, seatGranted
	}
	expiry := w.expire(f.now, e.Bindings.Health().Err)
	e.ledger.place(&w.entry, d, created)

	w.next, w.hasTurn = nil, w.hasTurn && d.paced
	if next := (attempt{d.task, w.changes}); d.task != "" && s.state.healthy && next != w.done {
		w.next = &job{attempt: next, paced: d.paced, refusal: d.problem, facts: f, shard: s}
	}
	again := d.again
	if wait := w.notBefore.Sub(f.now); w.next != nil && wait > 0 {
		again = wait
	}
	if expiry > 0 {
		again = min(cmp.Or(again, expiry), expiry)
	}
	stopTimer(w.timer)
	w.timer = nil
	if again > 0 {
		w.timer = time.AfterFunc(again, func() { e.inbox.post(func() { e.touch(w.logicalCluster) }) })
	}
	e.enqueue(w)
	if f.binding == nil && f.apiBinding == nil && w.running == nil && !w.unseen {
		delete(e.workspaces, w.logicalCluster)
	}
}

func (w *workspace) awaitsTurn() bool {
	return w.next != nil && w.running == nil && w.next.paced && !w.hasTurn
}

func (w *workspace) awaitsWorker() bool {
	return w.next != nil && w.running == nil && !w.awaitsTurn() && !time.Now().Before(w.notBefore)
}

// enqueue puts first those whose tenants are kept waiting.
func (e *enroller) enqueue(w *workspace) {
	switch {
	case w.awaitsTurn() && complaintOf(w.next.facts.binding) != "":
		e.paced.urgent.add(w)
	case w.awaitsTurn():
		e.paced.ordinary.add(w)
	case w.awaitsWorker() && w.next.task == join && w.failures < urgentJoins:
		w.next.shard.ready.urgent.add(w)
	case w.awaitsWorker():
		w.next.shard.ready.ordinary.add(w)
	}
}

// giveTurn lets one workspace have its paced task, if spec.updatesPerMinute allows. A task keeps its turn while it fails.
func (e *enroller) giveTurn() {
	interval := time.Minute / time.Duration(max(ptr.Deref(e.terms.export.Spec.UpdatesPerMinute, 1), 1))
	if time.Since(e.lastTurn) >= interval {
		if w := e.paced.next((*workspace).awaitsTurn); w != nil {
			w.hasTurn, e.lastTurn = true, time.Now()
			e.enqueue(w)
		}
	}
	stopTimer(e.turnTimer)
	if !e.paced.empty() {
		e.turnTimer = time.AfterFunc(interval-time.Since(e.lastTurn), e.inbox.due.Raise)
	}
}

func (e *enroller) startTasks(s *shard) {
	for s.running < workers {
		w := s.ready.next(func(w *workspace) bool { return w.awaitsWorker() && w.next.shard == s })
		if w == nil {
			return
		}
		j := w.next
		w.running = j
		s.running++
		// Before the request, since its reply may be lost. The binding's first event takes this back.
		creating := func() { e.inbox.post(func() { w.unseen, w.unseenUntil = true, time.Time{} }) }
		e.tasks.Go(func() {
			schedule.From(s.ctx).Yield("start", string(j.task)+" "+w.logicalCluster)
			result, err := e.perform(s.ctx, j, creating)
			e.inbox.post(func() { e.finish(w, result, err) })
		})
	}
}

func (e *enroller) finish(w *workspace, result outcome, err error) {
	j, now := w.running, time.Now()
	w.running, w.next = nil, nil
	j.shard.running--
	e.touched.ordinary.add(w)
	if result.notCreated {
		w.unseen = false
	}
	if err != nil {
		if j.task == join {
			w.unseenUntil = now.Add(lateWrite)
		}
		w.failures, w.failedOn = w.failures+1, j.shard
		w.notBefore = now.Add(min(firstRetry<<min(w.failures-1, 16), lastRetry))
		if w.failures >= shownAfter && j.shard.ctx.Err() == nil {
			e.noteFailure(w, j.task, err)
		}
		return
	}
	w.done, w.hasTurn, w.failures, w.failure, w.notBefore = j.attempt, false, 0, problem{}, now.Add(taskPause)
	w.clash, w.told = result.clash, result.told
	if j.task == repair {
		w.lastRepair = w.lastRepair.next(complaintOf(j.facts.binding), now)
	}
}

func (e *enroller) noteFailure(w *workspace, failed task, err error) {
	failure := problem{"UpdateFailing", err.Error()}
	if failed == join {
		failure.reason = "EnrolmentFailing"
	}
	if failure != w.failure {
		e.connection.Log.Warn("a workspace's task keeps failing", "logicalCluster", w.logicalCluster, "task", failed, "cause", err)
	}
	w.failure = failure
}

// anyUnsettled reports whether a task may soon change the report. Only the first moments call it.
func (e *enroller) anyUnsettled() bool {
	for _, w := range e.workspaces {
		if w.next != nil && !w.awaitsTurn() && w.failures < shownAfter {
			return true
		}
	}
	return false
}
