package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wsync-dev/wsync/test/testbed/audit"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

const backlogSize = 2000

// writeLog collects the agent's requests to both servers, from their audit logs.
type writeLog struct {
	readers                [2]*audit.Reader
	inCluster, inWorkspace audit.Events
}

func (s *stage) startWriteLog() (*writeLog, error) {
	inCluster, clusterErr := s.cluster.Audit.FromNow()
	inWorkspace, workspaceErr := s.workspace.Audit.FromNow()
	return &writeLog{readers: [2]*audit.Reader{inCluster, inWorkspace}}, cmp.Or(clusterErr, workspaceErr)
}

// read catches up, and returns the cluster's new events.
func (l *writeLog) read() (audit.Events, error) {
	inCluster, clusterErr := l.readers[0].Next()
	inWorkspace, workspaceErr := l.readers[1].Next()
	inCluster = inCluster.Where(audit.Event.ByAgent)
	l.inCluster, l.inWorkspace = append(l.inCluster, inCluster...), append(l.inWorkspace, inWorkspace.Where(audit.Event.ByAgent)...)
	return inCluster, cmp.Or(clusterErr, workspaceErr)
}

// forObject picks the writes that are made for a tenant's object, failed ones too.
// The rest are for the binding as a whole: heartbeats, its status, a namespace.
func forObject(e audit.Event) bool {
	return e.Verb != "list" && (isMeasured(e.Name) || e.Resource == "events")
}

// drained is how an agent that was started on a backlog has fared.
type drained struct {
	*agent
	*writeLog
	usage
	binding string
	count   int
	// rate counts from the start of the process, and steadyRate from the first copy.
	rate, steadyRate, floor float64
	used, floorUsed         cpuUse
}

// drain takes the floor, and then starts an agent on a new binding of the workspace,
// which has count originals of the kind. It leaves the agent running.
func (s *stage) drain(ctx context.Context, k kind, count int) (d drained, err error) {
	d.count = count
	namespace, err := s.floorNamespace(ctx)
	if err := cmp.Or(err, s.evenStart(ctx)); err != nil {
		return d, err
	}
	floorCPU := countCPU(nil)
	if d.floor, err = k.in(s.cluster.Endpoint, namespace).fill(ctx, count); err != nil {
		return d, err
	}
	if err := awaitQuiet(ctx); err != nil {
		return d, err
	}
	if d.floorUsed, err = floorCPU(); err != nil {
		return d, err
	}
	if d.binding, err = s.bind(ctx, s.workspace); err != nil {
		return d, err
	}
	if err := s.evenStart(ctx); err != nil {
		return d, err
	}
	if d.writeLog, err = s.startWriteLog(); err != nil {
		return d, err
	}
	allCPU := countCPU(nil)
	if d.agent, err = s.startAgent(ctx); err != nil {
		return d, err
	}
	// Reading the logs meanwhile would take CPU from the agent that it does not take from the floor.
	if err := awaitQuiet(ctx); err != nil {
		return d, err
	}
	all, allErr := allCPU()
	own, ownErr := d.agent.usage()
	d.used = cpuUse{servers: all.servers - own.cpu, clients: all.clients, agent: own.cpu}
	var made audit.Events
	if err := poll(ctx, 250*time.Millisecond, func() (bool, error) {
		events, err := d.read()
		made = append(made, events.Where(audit.Event.Created, forObject, func(e audit.Event) bool { return e.Resource == k.resource.Resource })...)
		return len(made) >= count, cmp.Or(err, d.Alive())
	}); err != nil {
		return d, err
	}
	end := made[len(made)-1].Completed
	d.rate, d.steadyRate = float64(count)/end.Sub(d.startedAt).Seconds(), float64(count)/end.Sub(made[0].Received).Seconds()
	// Its costs include what it does after the last write.
	if err := cmp.Or(allErr, ownErr, s.awaitReady(ctx, count), awaitQuiet(ctx)); err != nil {
		return d, err
	}
	_, readErr := d.read()
	d.usage, err = d.agent.usage()
	return d, cmp.Or(readErr, err)
}

// clear ends a run. Its copies go, since the next agent would cache them, and so does
// its target, which would keep its claim.
func (s *stage) clear(ctx context.Context, d drained, k kind) error {
	namespace, err := s.mapped(ctx, d.binding)
	if err != nil {
		return err
	}
	return cmp.Or(d.stop(ctx), s.cluster.Dynamic.Resource(v1alpha1.WorkspaceBindings).Delete(ctx, d.binding, metav1.DeleteOptions{}),
		s.workspace.Dynamic.Resource(v1alpha1.SyncTargets).Delete(ctx, d.binding, metav1.DeleteOptions{}), k.in(s.cluster.Endpoint, namespace).empty(ctx))
}

// backlogGoals are those for a drained backlog.
type backlogGoals struct{ rate, cpu, memory, clusterWrites, workspaceWrites goal }

func (s *stage) noteDrained(d drained, goals backlogGoals) {
	each := func(total float64) float64 { return total / float64(d.count) }
	s.figures.compare(fmt.Sprintf("%d objects a second, from the start of the process", d.count), goals.rate, d.rate, d.floor)
	s.figures.compare("the same, from the first copy", goals.rate, d.steadyRate, d.floor)
	s.figures.note("agent's CPU for each, ms", goals.cpu, each(milliseconds(d.cpu)))
	s.figures.compare("the servers' CPU for each, ms", goal{}, each(milliseconds(d.used.servers)), each(milliseconds(d.floorUsed.servers)))
	s.figures.noteShares("for the backlog", d.used)
	s.figures.note("peak memory, MiB", goals.memory, d.peak)
	s.figures.note("of that, pages of the program's file", goal{}, d.program)
	s.figures.note("writes for each in the cluster", goals.clusterWrites, each(float64(len(d.inCluster.Where(forObject)))))
	s.figures.note("writes for each in the workspace", goals.workspaceWrites, each(float64(len(d.inWorkspace.Where(forObject)))))
}

// drainRepeatedly makes the originals, and has a new agent copy them in each run.
func (s *stage) drainRepeatedly(ctx context.Context, k kind, count int, each func(drained)) error {
	if _, err := k.in(s.workspace, metav1.NamespaceDefault).fill(ctx, count); err != nil {
		return err
	}
	// A server's first requests are slow, and the first floor would get them.
	if _, err := k.in(s.cluster.Endpoint, metav1.NamespaceDefault).fill(ctx, count/10); err != nil {
		return err
	}
	for range s.runs {
		d, err := s.drain(ctx, k, count)
		if err != nil {
			return err
		}
		each(d)
		if err := s.clear(ctx, d, k); err != nil {
			return err
		}
	}
	return nil
}

func measureBacklog(ctx context.Context, s *stage) error {
	return s.drainRepeatedly(ctx, configMaps, s.scaled(backlogSize), func(d drained) {
		s.noteDrained(d, backlogGoals{atLeast(0.85), atMost(1), atMost(60), atMost(1), atMost(0)})
	})
}

// measureDeployments asks for no pods, whose start would be most of the work.
func measureDeployments(ctx context.Context, s *stage) error {
	return s.drainRepeatedly(ctx, deployments(0), s.scaled(200), func(d drained) { s.noteDrained(d, backlogGoals{}) })
}

func measureLarge(ctx context.Context, s *stage) error {
	var smallRates []float64
	if err := s.drainRepeatedly(ctx, configMaps, s.scaled(backlogSize), func(d drained) { smallRates = append(smallRates, d.rate) }); err != nil {
		return err
	}
	count := 10 * s.scaled(backlogSize)
	originals := configMaps.in(s.workspace, metav1.NamespaceDefault)
	if _, err := originals.fill(ctx, count); err != nil {
		return err
	}
	for run := range s.runs {
		d, err := s.drain(ctx, configMaps, count)
		if err != nil {
			return err
		}
		s.figures.compare("objects a second, against the agent's own with a tenth of them", atLeast(0.8), d.rate, median(smallRates))
		s.noteDrained(d, backlogGoals{memory: atMost(200)})
		if d.agent, err = s.restart(ctx, d, originals); err != nil {
			return err
		}
		if run == s.runs-1 {
			return d.stop(ctx)
		}
		if err := s.clear(ctx, d, configMaps); err != nil {
			return err
		}
	}
	return nil
}

// restart makes the new object just before the start. So it comes with the list,
// and not as a live change.
func (s *stage) restart(ctx context.Context, d drained, originals collection) (*agent, error) {
	const name = "newcomer"
	if err := cmp.Or(d.stop(ctx), originals.create(ctx, name), awaitQuiet(ctx)); err != nil {
		return nil, err
	}
	log, err := s.startWriteLog()
	if err != nil {
		return nil, err
	}
	restarted, err := s.startAgent(ctx)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(s.awaitReady(ctx, d.count+1), awaitQuiet(ctx)); err != nil {
		return nil, err
	}
	_, readErr := log.read()
	used, err := restarted.usage()
	if err := cmp.Or(readErr, err, s.workspace.Client.CoreV1().ConfigMaps(originals.namespace).Delete(ctx, name, metav1.DeleteOptions{})); err != nil {
		return nil, err
	}
	var listed, served time.Time
	writes := 0
	for _, e := range slices.Concat(log.inCluster, log.inWorkspace) {
		switch {
		case e.Verb == "list":
			if e.Name == "" && e.Completed.After(listed) {
				listed = e.Completed
			}
		case e.Name == name && e.Created():
			served = e.Completed
		case e.Resource != "leases" && e.Subresource != "status": // the count has risen by one
			writes++
		}
	}
	if served.IsZero() || listed.IsZero() {
		return nil, fmt.Errorf("the audit logs lack the lists, or the creation of %s", name)
	}
	s.figures.note("restart: writes but for Leases and the new object", atMost(0), float64(writes))
	s.figures.note("restart: until the caches are full, s", goal{}, listed.Sub(restarted.startedAt).Seconds())
	s.figures.note("restart: from then until a new object is served, s", atMost(3), served.Sub(listed).Seconds())
	s.figures.note("restart: agent's CPU, s", goal{}, used.cpu.Seconds())
	s.figures.note("restart: peak memory, MiB", atMost(200), used.peak)
	return restarted, nil
}

func measureKCP(ctx context.Context, s *stage) error {
	if err := s.timeDeployments(ctx, goal{}); err != nil {
		return err
	}
	// Another workspace, without the Deployments. A first agent imports its APIs.
	var err error
	if s.workspace, err = s.newWorkspace(ctx); err != nil {
		return err
	}
	if err := s.serve(ctx, func(*agent, string) error { return nil }); err != nil {
		return err
	}
	return s.drainRepeatedly(ctx, configMaps, s.scaled(backlogSize), func(d drained) { s.noteDrained(d, backlogGoals{}) })
}
