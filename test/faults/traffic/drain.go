package traffic

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/testbed"
)

func (t *Traffic) inMoving(resource, name string) history.Ref {
	return history.Ref{Resource: resource, Namespace: t.History.Move.Namespace, Name: name}
}

// Drain asks the binding under faults to hand its namespaces over. Only one has another target to go
// to. The others stay, and start no runs until EndDrain.
func (t *Traffic) Drain(ctx context.Context) error {
	t.Log.Print("drain")
	return t.onTarget(ctx, "drain", "--wait=false")
}

// EndDrain waits for the hand-over, but not for the old copies to go, and lifts the cordon.
func (t *Traffic) EndDrain(ctx context.Context) error {
	move := &t.History.Move
	if err := retry(ctx, func(ctx context.Context) error {
		namespace, err := t.Workspace.Client.CoreV1().Namespaces().Get(ctx, move.Namespace, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if home := namespace.Annotations[history.Home]; home != move.To.Binding {
			return fmt.Errorf("the drained namespace %s is still on the target %q", move.Namespace, home)
		}
		move.To.Cluster, err = t.FindMapped(ctx, move.To.Binding, move.Namespace)
		return err
	}); err != nil {
		return err
	}
	t.Log.Print("uncordon")
	return t.onTarget(ctx, "uncordon")
}

func (t *Traffic) onTarget(ctx context.Context, command string, flags ...string) error {
	return retry(ctx, func(ctx context.Context) error {
		// A request is a cheaper way than a process to find that the server is down.
		if _, err := t.Workspace.Client.CoreV1().Namespaces().Get(ctx, t.Main, metav1.GetOptions{}); err != nil {
			return err
		}
		result, err := testbed.Wsync(ctx, "", append([]string{command, t.History.Binding, "--kubeconfig", t.Workspace.Kubeconfig}, flags...)...)
		return errors.Join(err, result.Err())
	})
}
