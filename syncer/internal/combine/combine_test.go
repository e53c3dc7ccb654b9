package combine

import (
	"reflect"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
)

func TestStatus(t *testing.T) {
	parse := func(text string) (status fields.Map) {
		if err := yaml.Unmarshal([]byte(text), &status); err != nil {
			t.Fatal(err)
		}
		return status
	}
	const (
		done      = "observedGeneration: 5, replicas: 2, updatedReplicas: 2, availableReplicas: 2"
		available = ", conditions: [{type: Available, status: 'True'}]"
	)
	for name, c := range map[string]struct {
		west, want string
		stale      bool
	}{
		"counts add up": {west: "{" + done + available + "}",
			want: "{observedGeneration: 5, replicas: 4, updatedReplicas: 4, availableReplicas: 4" + available + "}"},
		"the slowest generation counts": {west: "{observedGeneration: 3, replicas: 2, updatedReplicas: 2, availableReplicas: 2" + available + "}",
			want: "{observedGeneration: 3, replicas: 4, updatedReplicas: 4, availableReplicas: 4" + available + "}"},
		"one that is not available shows": {west: "{observedGeneration: 5, replicas: 2, updatedReplicas: 2, conditions: [{type: Available, status: 'False', message: none}]}",
			want: "{observedGeneration: 5, replicas: 4, updatedReplicas: 4, availableReplicas: 2, conditions: [{type: Available, status: 'False', message: 'west: none'}]}"},
		"one's pods do not stand in for the other's": {west: "{observedGeneration: 5" + available + "}",
			want: "{observedGeneration: 4, replicas: 2, updatedReplicas: 2, availableReplicas: 2" + available + "}"},
		"one that has not reported is waited for": {west: "null",
			want: "{observedGeneration: 0, replicas: 2, updatedReplicas: 2, availableReplicas: 2, conditions: [{type: Available, status: 'False', reason: NotReported, message: west has not reported yet}]}"},
		"a stale one is not": {west: "{observedGeneration: 1, replicas: 9}", stale: true,
			want: "{" + done + `, conditions: [{type: Available, status: 'True'}, {type: wsync.dev/Stale, status: 'True', reason: HeartbeatLapsed,
			  lastTransitionTime: '1970-01-01T00:01:00Z', message: 'this status leaves out west, whose heartbeat has stopped'}]}`},
	} {
		rolledOut := func(status fields.Map) bool {
			return kinds.For(schema.ParseGroupResource("deployments.apps")).RolledOut(fields.Map{"replicas": int64(2)}, status)
		}
		west := Report{Target: "west", Status: parse(c.west), RolledOut: rolledOut(parse(c.west))}
		if c.stale {
			west.StaleSince = time.Unix(60, 0)
		}
		east := Report{Target: "east", Status: parse("{" + done + available + "}"), RolledOut: true}
		if got := Status(Input{Generation: 5, Reports: []Report{east, west}, LooksRolledOut: rolledOut}); !reflect.DeepEqual(got, parse(c.want)) {
			t.Errorf("%s:\n got %v\nwant %v", name, got, parse(c.want))
		}
	}
}
