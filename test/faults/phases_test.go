package faults

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/wsync-dev/wsync/test/faults/check"
	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/testbed"
)

// episodeLength is the number of operations from one fault to the next.
const episodeLength = 14

// storm runs the random traffic in episodes: some operations in peace, and then some under a fault.
func (tn *tenant) storm(ctx context.Context, progress chan<- struct{}) error {
	plan, left := tn.stream(planStream), tn.batch.operations
	operate := func() error {
		for n := min(episodeLength/2, left); n > 0; n, left = n-1, left-1 {
			// The pace varies, so that the agent meets both bursts and single changes.
			time.Sleep(time.Duration(plan.IntN(3)*plan.IntN(120)) * time.Millisecond)
			if err := tn.traffic.Step(ctx); err != nil {
				return err
			}
			progress <- struct{}{}
		}
		return nil
	}
	probe := func(namespace, despite string) func() error {
		return func() error { return errors.Join(operate(), tn.traffic.Probe(ctx, namespace, despite)) }
	}
	purge := func() error { return errors.Join(tn.traffic.Purge(ctx), operate()) }
	faults := []func() error{
		func() error {
			return tn.injector.Outage(ctx, "", probe(tn.history.Bystander, "an outage of another binding's workspace"))
		},
		func() error {
			return tn.injector.Outage(ctx, history.Secrets, probe(tn.traffic.Main, "an outage of Secrets"))
		},
		func() error {
			switch plan.IntN(3) {
			case 0:
				return tn.injector.Down(purge)
			case 1:
				return tn.injector.Down(func() error { return tn.inLongOutage(ctx, purge) })
			}
			return tn.injector.Random(ctx, purge)
		},
		func() error {
			if err := tn.injector.Random(ctx, func() error { return errors.Join(tn.traffic.Drain(ctx), operate()) }); err != nil {
				return err
			}
			return tn.traffic.EndDrain(ctx)
		},
	}
	for len(faults)*episodeLength < left {
		faults = append(faults, func() error { return tn.injector.Random(ctx, operate) })
	}
	for _, i := range plan.Perm(len(faults)) {
		if err := errors.Join(tn.traffic.CatchUp(ctx), tn.traffic.ReleaseSets(ctx), operate()); err != nil {
			return err
		}
		if err := faults[i](); err != nil {
			return err
		}
	}
	return tn.traffic.EndAutoscaling(ctx)
}

// inLongOutage calls do while the agent is dead, and makes that outage too long to look back over.
func (tn *tenant) inLongOutage(ctx context.Context, do func() error) error {
	from, err := time.Now(), do()
	tn.history.LongOutages = append(tn.history.LongOutages, history.Span{From: from, To: time.Now()})
	// The cluster's server may be restarting.
	return errors.Join(err, testbed.Eventually(ctx, patience, func(ctx context.Context) error {
		return tn.traffic.Cluster.ProlongOutage(ctx, tn.history.Binding)
	}))
}

// calm is what follows the faults: rest, the release of what is held, a restart, and the mending.
// Until the first rest nothing helps the agent, not even a restart.
func (tn *tenant) calm(ctx context.Context) error {
	h := tn.history
	if err := tn.traffic.Probe(ctx, tn.traffic.Main, "the failure of other objects"); err != nil {
		return err
	}
	// A namespace is held only once its held copies have gone, which takes a second release.
	const releases = 2
	for released := (history.Objects{}); ; {
		state, err := tn.awaitRest(ctx, h.Stuck, released)
		if h.Rests, h.Final = append(h.Rests, state), state; err != nil {
			return err
		}
		if released = check.Held(state); len(released) == 0 || len(h.Rests) > releases {
			break
		}
		tn.log.Printf("release %d objects", len(released))
		if err := wsync(ctx, "release", h.Binding, "--kubeconfig", tn.traffic.Cluster.Kubeconfig, "--delete", "--yes"); err != nil {
			return err
		}
	}
	if err := tn.keepQuiet(ctx); err != nil {
		return err
	}
	if err := tn.traffic.Mend(ctx); err != nil {
		return err
	}
	var err error
	h.Final, err = tn.awaitRest(ctx, check.Unmended(h), nil)
	return err
}

// awaitRest waits until the state is as it should be, and returns the last one that it saw.
func (tn *tenant) awaitRest(ctx context.Context, stuck []history.Stuck, released history.Objects) (last history.State, err error) {
	err = testbed.Eventually(ctx, patience, func(ctx context.Context) error {
		// Reading everything is costly, so it is paced, and waits until the cluster itself is at rest.
		if err := tn.awaitHeartbeats(ctx, 1); err != nil {
			return err
		}
		workloads, err := tn.traffic.ReadCluster(ctx, tn.history, tn.traffic.Main, history.Pods, history.Claims, history.Jobs, history.StatefulSets)
		if err != nil {
			return err
		}
		if err := errors.Join(tn.traffic.Unblock(ctx, workloads), controllersDone(workloads)); err != nil {
			return err
		}
		state, err := tn.traffic.ReadState(ctx, tn.history)
		if err != nil {
			return err
		}
		last = state
		for ref, obj := range released {
			if now := state.Cluster[ref]; now != nil && now.GetUID() == obj.GetUID() {
				return fmt.Errorf("%s was released, and is still there", ref)
			}
		}
		return errors.Join(check.InStep(tn.history, state, stuck), check.Explained(state, stuck), controllersDone(state.Cluster))
	})
	if err != nil {
		// The checkers can say more about a state than the wait can.
		if state, err := tn.traffic.ReadState(ctx, tn.history); err == nil {
			last = state
		}
	}
	tn.log.Printf("rest: %v", err)
	return last, err
}

// awaitAutoscalers is apart from awaitRest, since an autoscaler takes one step in 15 seconds, and only
// the quiet time needs it to have taken its last.
func (tn *tenant) awaitAutoscalers(ctx context.Context) error {
	return testbed.Eventually(ctx, patience, func(ctx context.Context) error {
		cluster, err := tn.traffic.ReadCluster(ctx, tn.history, tn.traffic.Main, history.Autoscalers, history.StatefulSets, history.Deployments)
		if err != nil {
			return err
		}
		if err := autoscalersDone(cluster); err != nil {
			return errors.Join(err, tn.awaitHeartbeats(ctx, 2))
		}
		return nil
	})
}

// keepQuiet restarts the agent at rest, and gives it the time to write if it wants to.
func (tn *tenant) keepQuiet(ctx context.Context) error {
	if err := tn.awaitAutoscalers(ctx); err != nil {
		return err
	}
	// The reports trail the objects, so the rest begins only when two looks agree.
	earlier := withoutRelayed(tn.history.Final)
	if err := testbed.Eventually(ctx, patience, func(ctx context.Context) error {
		if err := tn.awaitHeartbeats(ctx, 2); err != nil {
			return err
		}
		state, err := tn.traffic.ReadState(ctx, tn.history)
		if err != nil {
			return err
		}
		if state = withoutRelayed(state); !reflect.DeepEqual(state, earlier) {
			earlier = state
			return errors.New("the state keeps changing")
		}
		return errors.Join(check.InStep(tn.history, state, tn.history.Stuck), controllersDone(state.Cluster))
	}); err != nil {
		return err
	}
	tn.log.Print("quiet")
	from := time.Now()
	tn.injector.Agent.Kill()
	tn.injector.Agent.Start()
	// Longer than the agent keeps a problem to itself.
	err := tn.awaitHeartbeats(ctx, 6)
	tn.history.Quiet = history.Span{From: from, To: time.Now()}
	return err
}

// withoutRelayed drops the cluster's Events, as those about a pending claim or an autoscaler recur for ever.
func withoutRelayed(state history.State) history.State {
	state.Events = slices.DeleteFunc(slices.Clone(state.Events), func(e corev1.Event) bool { return e.Labels[history.Mirror] != "" })
	return state
}

// awaitHeartbeats measures time by the agent's own progress.
func (tn *tenant) awaitHeartbeats(ctx context.Context, n int) error {
	seen := map[string]bool{}
	return testbed.Eventually(ctx, patience, func(ctx context.Context) error {
		// A watch begins with the present version.
		beats, err := tn.traffic.Workspace.Client.CoordinationV1().Leases("wsync-system").Watch(ctx, metav1.SingleObject(metav1.ObjectMeta{Name: tn.history.Binding}))
		if err != nil {
			return err
		}
		defer beats.Stop()
		for beat := range beats.ResultChan() {
			if lease, ok := beat.Object.(metav1.Object); ok && beat.Type != watch.Deleted {
				seen[lease.GetResourceVersion()] = true
			}
			if len(seen) > n {
				return nil
			}
		}
		return errors.New("the agent sends no heartbeat")
	})
}
