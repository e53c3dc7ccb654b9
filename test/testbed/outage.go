package testbed

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/internal/stored/record"
)

// ProlongOutage backdates a binding's record in this cluster while its agent is down. The next
// agent then finds the outage too long to look back over, so that a test need not wait for that.
func (e *Endpoint) ProlongOutage(ctx context.Context, binding string) error {
	const annotation = marks.Prefix + "record"
	leases := e.Client.CoordinationV1().Leases(naming.SystemNamespace)
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		lease, err := leases.Get(ctx, naming.Record(binding), metav1.GetOptions{})
		if err != nil {
			return err
		}
		var stored record.Record
		if err := json.Unmarshal([]byte(lease.Annotations[annotation]), &stored); err != nil {
			return err
		}
		for i := range stored.Checkpoints {
			stored.Checkpoints[i].Time = stored.Checkpoints[i].Time.Add(-record.LookBack)
		}
		encoded, err := json.Marshal(stored)
		if err != nil {
			return err
		}
		lease.Annotations[annotation] = string(encoded)
		_, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
		return err
	})
}
