package traffic

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/testbed"
)

// This file has the operations that every seed does, around the random ones.

func (t *Traffic) inMain(resource, name string) history.Ref {
	return history.Ref{Resource: resource, Namespace: t.Main, Name: name}
}

func (t *Traffic) taken() history.Ref       { return t.inMain(history.ConfigMaps, "taken") }
func (t *Traffic) steadyClaim() history.Ref { return t.inMain(history.Claims, "steady") }

// ledger is a StatefulSet that Purge switches to Retain and deletes.
func (t *Traffic) ledger() history.Ref { return t.inMain(history.StatefulSets, "ledger") }

// poolAutoscaler scales the StatefulSet of its name up, until EndAutoscaling.
func (t *Traffic) poolAutoscaler() history.Ref { return t.inMain(history.Autoscalers, "pool") }

// Plant makes the admin's own objects, the originals that cannot sync, and some that nothing disturbs.
func (t *Traffic) Plant(ctx context.Context) error {
	t.History.Foreign = history.Objects{}
	for _, ref := range []history.Ref{
		t.taken(), t.inMain(history.Secrets, "foreign"), t.inMain(history.Claims, "foreign"), t.inMain(history.ConfigMaps, "labelled"),
		{Resource: history.ConfigMaps, Namespace: t.Spare, Name: "labelled"},
	} {
		obj := manifest(ref, 0)
		if ref.Name == "labelled" {
			// As a controller would hand it down from a copy. It puts the object in the agent's cache.
			obj.SetLabels(map[string]string{history.BindingLabel: t.History.Binding})
		}
		stored, err := apply(ctx, t.inCluster(ref), obj)
		if err != nil {
			return fmt.Errorf("planting %s: %w", ref, err)
		}
		t.History.Foreign[ref] = stored
	}
	privileged := t.inMain(history.Pods, privilegedPod)
	t.History.Stuck = []history.Stuck{{Ref: t.taken(), Cause: "already has", Mended: true}, {Ref: privileged, Cause: "PodSecurity"}}
	for _, ref := range []history.Ref{
		t.taken(), privileged, t.steadyClaim(),
		t.inMain(history.Deployments, "steady"), // keeps the pods' token in use, so that removing it is always wrong
		{Resource: history.ConfigMaps, Namespace: t.Spare, Name: "steady"},
		t.poolAutoscaler(), t.inMoving(history.ConfigMaps, "settings"), t.inMoving(history.Claims, "files"),
	} {
		if err := t.put(ctx, ref, 1); err != nil {
			return err
		}
	}
	for _, ref := range []history.Ref{t.ledger(), t.inMain(history.StatefulSets, t.poolAutoscaler().Name), t.inMoving(history.StatefulSets, "db")} {
		if err := t.putSet(ctx, ref, setSpec{1, deleteClaims, deleteClaims}); err != nil {
			return err
		}
	}
	return nil
}

func (t *Traffic) put(ctx context.Context, ref history.Ref, revision int) error {
	return retry(ctx, func(ctx context.Context) error {
		_, err := apply(ctx, t.inWorkspace(ref), manifest(ref, revision))
		return err
	})
}

func discard(ctx context.Context, api dynamic.ResourceInterface, name string) error {
	return retry(ctx, func(ctx context.Context) error {
		if err := remove(ctx, api, name, metav1.DeletePropagationBackground); !apierrors.IsNotFound(err) {
			return err
		}
		return nil
	})
}

// Purge deletes the spare namespace and half of the random originals at once, and a StatefulSet that
// has only just been told to keep its PVCs.
func (t *Traffic) Purge(ctx context.Context) error {
	t.Log.Print("purge")
	err := errors.Join(
		t.putSet(ctx, t.ledger(), setSpec{1, retainClaims, deleteClaims}),
		discard(ctx, t.inWorkspace(t.ledger()), t.ledger().Name),
		discard(ctx, t.inWorkspace(history.Ref{Resource: history.Namespaces}), t.Spare))
	for _, resource := range history.Synced {
		names := slots
		if resource == history.StatefulSets {
			names = setSlots
		}
		for slot := range names / 2 {
			ref := t.inMain(resource, slotName(slot))
			err = errors.Join(err, discard(ctx, t.inWorkspace(ref), ref.Name))
		}
	}
	return err
}

// Probe makes an original and waits for its copy. Whether that came is for a checker to say.
func (t *Traffic) Probe(ctx context.Context, namespace, despite string) error {
	ref := history.Ref{Resource: history.ConfigMaps, Namespace: namespace, Name: fmt.Sprint("probe-", len(t.History.Probes))}
	if err := t.put(ctx, ref, 0); err != nil {
		return err
	}
	t.Log.Printf("probe %s despite %s: %v", ref, despite, t.awaitCopy(ctx, ref, 0, patience))
	t.History.Probes = append(t.History.Probes, history.Probe{Ref: ref, Despite: despite, Until: time.Now()})
	return nil
}

// CatchUp gives the agent a chance to get back to work, so that the next fault finds it busy and not
// backing off. It demands nothing.
func (t *Traffic) CatchUp(ctx context.Context) error {
	ref := t.inMain(history.ConfigMaps, "pulse")
	t.revision++
	if err := t.put(ctx, ref, t.revision); err != nil {
		return err
	}
	t.Log.Printf("catch up: %v", t.awaitCopy(ctx, ref, t.revision, 3*time.Second))
	return nil
}

func (t *Traffic) awaitCopy(ctx context.Context, ref history.Ref, revision int, limit time.Duration) error {
	return testbed.Eventually(ctx, limit, func(ctx context.Context) error {
		obj, err := t.inCluster(ref).Get(ctx, ref.Name, metav1.GetOptions{})
		if err == nil && obj.GetLabels()[history.Revision] != fmt.Sprint(revision) {
			return errors.New("the copy is behind")
		}
		return err
	})
}

// EndAutoscaling deletes an autoscaler that has had the time to scale its StatefulSet up.
func (t *Traffic) EndAutoscaling(ctx context.Context) error {
	t.Log.Print("end autoscaling")
	return discard(ctx, t.inWorkspace(t.poolAutoscaler()), t.poolAutoscaler().Name)
}

// Mend frees the name that was taken. It also deletes a claim in full view of the agent, which
// therefore must not hold it.
func (t *Traffic) Mend(ctx context.Context) error {
	t.Log.Print("mend")
	return errors.Join(
		discard(ctx, t.inCluster(t.taken()), t.taken().Name),
		discard(ctx, t.inWorkspace(t.steadyClaim()), t.steadyClaim().Name))
}
