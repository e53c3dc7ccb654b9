package traffic

import (
	"encoding/base64"
	"strconv"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
	"github.com/wsync-dev/wsync/test/sim/invariants"
	"github.com/wsync-dev/wsync/test/sim/world"
)

// This file has the originals with a place in the order. Neighbours are of different kinds, as each
// kind has its own watch.

// chain depends on one another, each on the one before.
var chain = []apiserver.Key{
	world.In(world.Main, history.Secrets, "login"), world.In(world.Main, history.Deployments, "database"), world.In(world.Main, history.ConfigMaps, "schema"),
}

// waves are one in each wave.
var waves = []apiserver.Key{
	world.In(world.Main, history.Deployments, "operator"), world.In(world.Main, history.ConfigMaps, "settings"), world.In(world.Main, history.Secrets, "licence"),
}

func (t *traffic) operateInOrder() {
	members := [][]apiserver.Key{chain, waves}[t.Rand.IntN(2)]
	index := t.Rand.IntN(len(members))
	switch roll := t.Rand.IntN(10); {
	case roll == 0 && t.Tenant.Get(members[index]) != nil:
		t.Note("operation", "delete together "+members[0].String())
		t.deleteTogether(members)
	case roll == 1 && t.East.Copy(members[index]) != nil:
		t.try(deleteCopy, t.East, members[index])
	default:
		t.applyInOrder(members, index)
	}
}

// deleteTogether goes from the first on, as `kubectl delete -f` does.
func (t *traffic) deleteTogether(members []apiserver.Key) {
	for _, key := range members {
		world.Delete(t.Tenant, t.Tenant.Get(key), t.policyFor(key.Resource))
	}
}

func (t *traffic) applyInOrder(members []apiserver.Key, index int) {
	key, value := members[index], strconv.Itoa(t.Rand.Int())
	manifest := fields.Map{"data": fields.Map{"value": base64.StdEncoding.EncodeToString([]byte(value))}}
	if key.Resource == history.Deployments {
		manifest = world.Deployment(key.Name, t.Rand.IntN(2), "app:"+value)
	}
	if members[0] == waves[0] {
		manifest = world.Annotated(manifest, invariants.Wave, strconv.Itoa(index))
	} else if index > 0 {
		manifest = world.Annotated(manifest, invariants.DependsOn, world.Reference(members[index-1]))
	}
	t.Apply(key, manifest)
}

// endChain deletes what waits for a dependency that is not there, or for a held copy to be released.
// The checkers would want it listed as stuck, or synced.
func (t *traffic) endChain() {
	for _, members := range [][]apiserver.Key{chain, waves} {
		blocked := false
		for _, key := range members {
			original, duplicate := t.Tenant.Get(key), t.East.Copy(key)
			if blocked {
				t.Delete(key)
			}
			blocked = blocked || !original.Live() && members[0] == chain[0] ||
				original != nil && duplicate != nil && duplicate.Annotation(history.OriginalUID) != original.UID
		}
	}
}

// deleteWavesInPeace makes sure of one deletion whose order is checked, which none near a fault is.
func (t *traffic) deleteWavesInPeace() {
	for index := range waves {
		t.applyInOrder(waves, index)
	}
	t.Settle()
	t.deleteTogether(waves)
}
