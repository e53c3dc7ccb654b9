package sim

import (
	"fmt"
	"testing"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
	"github.com/wsync-dev/wsync/test/sim/world"
	"github.com/wsync-dev/wsync/test/testbed/expect"
)

func TestMassDeletionNeedsBothLimitsPassed(t *testing.T) {
	const count = world.MassDeletionCount
	// So many copies, with the one that every world has, put count+1 right at the percentage.
	const atPercent = (count+1)*100/world.MassDeletionPercent - 1
	for _, row := range []struct {
		total, deleted int
		limits         fields.Map
		held           bool
	}{
		{count + 1, count, nil, false},
		{atPercent, count + 1, nil, false},
		{atPercent - 1, count + 1, nil, true},
		{30, 3, fields.Map{"count": int64(2), "percent": int64(5)}, true},
	} {
		t.Run(fmt.Sprintf("%d of %d", row.deleted, row.total), func(t *testing.T) {
			runScript(t, func(s script) {
				const more = 40
				keys := numbered(history.ConfigMaps, row.total+more)
				deleted, kept, added := keys[:row.deleted], keys[row.deleted:row.total], keys[row.total:]
				create := func(keys []apiserver.Key) {
					for _, key := range keys {
						s.Apply(key, world.ConfigMap(""))
					}
				}
				await := func(keys []apiserver.Key, expectations ...expect.Expectation) {
					for _, key := range keys {
						s.cluster.await(key, expectations...)
					}
				}
				if row.limits != nil {
					s.East.Configure(fields.Map{"massDeletion": row.limits})
				}
				create(keys[:row.total])
				await(keys[:row.total])
				s.InLongOutage(func() {
					for _, key := range deleted {
						s.Delete(key)
					}
				})
				if row.held {
					s.awaitBinding(expect.Reason("Held", "MassDeletion"), holding(row.deleted))
					// The hold does not lapse when the numbers change, or the agent does.
					s.WhileDown(func() { create(added) })
					kept = keys[row.deleted:]
					await(kept)
					s.pause()
					await(deleted, heldFor("MassDeletion"))
					s.East.Release()
				}
				for _, key := range deleted {
					s.cluster.awaitGone(key)
				}
				s.awaitBinding(expect.Condition("Held", "False"))
				await(kept, heldFor(""))
			})
		})
	}
}

func TestHeldNamespaceIsReportedWhileItHasCopies(t *testing.T) {
	runScript(t, func(s script) {
		pvc, spare := inSpare(history.Claims, "data"), namespaceNamed(world.Spare)
		s.Apply(pvc, world.Claim())
		s.cluster.await(pvc)
		s.InLongOutage(func() {
			s.deleteSpare()
			// As an agent leaves it that could not list the claims.
			s.cluster.patch(spare, world.WithMetadata(nil, fields.Map{"labels": fields.Map{history.HeldLabel: "NotEmpty"}}))
		})
		s.awaitBinding(holding(2))
		s.East.Release()
		s.cluster.awaitGone(spare)
	})
}

var spareSet, spareSetsClaim = inSpare(history.StatefulSets, "db"), inSpare(history.Claims, "data-db-0")

func (s script) applySpareSet() { s.Apply(spareSet, world.StatefulSet("db", 1, "Retain", "Retain")) }

func TestStatefulSetsClaimsOutlastAnUnwitnessedNamespaceDeletion(t *testing.T) {
	runScript(t, func(s script) {
		newer := inSpare(history.ConfigMaps, "new")
		s.applySpareSet()
		made := s.cluster.await(spareSetsClaim)
		s.Delete(spareSet)
		s.cluster.awaitGone(spareSet)
		s.InLongOutage(s.deleteSpare)
		s.awaitBinding(expect.Reason("Held", "NotEmpty"), expect.Says("Held", spareSetsClaim.Name))
		// A new namespace of that name does not inherit it.
		s.RemakeNamespace(world.Spare)
		s.Apply(newer, world.ConfigMap(""))
		s.awaitWarning(newer, "Waiting", "wsync release")
		s.cluster.get(spareSetsClaim, expect.Untouched(made))
		s.East.Release()
		s.cluster.await(newer)
		s.cluster.absent(spareSetsClaim)
	})
}

func (s script) remakeSpareInLongOutage() {
	s.InLongOutage(func() {
		s.deleteSpare()
		s.RemakeNamespace(world.Spare)
		s.applySpareSet()
	})
}

func TestNamespaceMadeAgainInAnOutageGetsNewClaimsAfterTwoReleases(t *testing.T) {
	runScript(t, func(s script) {
		s.applySpareSet()
		made := s.cluster.await(spareSetsClaim)
		s.remakeSpareInLongOutage()
		s.awaitBinding(expect.Reason("Held", "Unwitnessed"))
		s.East.Release()
		s.awaitBinding(expect.Reason("Held", "NotEmpty"), expect.Says("Held", spareSetsClaim.Name))
		s.cluster.absent(spareSet)
		s.East.Release()
		s.cluster.await(spareSetsClaim, expect.Replaced(made))
	})
}

func TestNamespaceMadeAgainInAnOutageGetsOldClaimsByAdoption(t *testing.T) {
	for name, reason := range map[string]string{"with their set": "Unwitnessed", "alone": "NotEmpty"} {
		t.Run(name, func(t *testing.T) {
			runScript(t, func(s script) {
				s.applySpareSet()
				made := s.cluster.await(spareSetsClaim)
				if name == "alone" {
					s.Delete(spareSet)
					s.cluster.awaitGone(spareSet)
				}
				s.remakeSpareInLongOutage()
				s.awaitBinding(expect.Reason("Held", reason))
				s.East.Adopt()
				s.workspace.await(spareSet, expect.Observed)
				s.awaitBinding(expect.Condition("Held", "False"), expect.Condition("Synced", "True"))
				s.cluster.get(spareSetsClaim, expect.Untouched(made))
			})
		})
	}
}

func TestAnswerToOneHoldIsNotUsedForAnother(t *testing.T) {
	runScript(t, func(s script) {
		expectUntouched := s.populate()
		s.WhileDown(func() {
			s.ReplaceTarget()
			s.Deselect(world.Main)
		})
		s.awaitBinding(expect.Reason("Held", "TargetReplaced"))
		s.East.Release()
		s.awaitBinding(expect.Reason("Held", "Deselected"), holding(populated))
		s.Settle()
		expectUntouched()
	})
}

func TestLostRecordLiftsNoHold(t *testing.T) {
	runScript(t, func(s script) {
		expectUntouched := s.populate()
		record, isHeld := s.East.Record(), expect.Has(`.metadata.annotations.wsync\.dev/record`, "TargetReplaced")
		s.WhileDown(func() {
			s.ReplaceTarget()
			s.Delete(app)
			s.cluster.delete(record)
		})
		held := s.cluster.await(record, isHeld)
		s.cluster.delete(record)
		s.cluster.await(record, expect.Replaced(held), isHeld)
		s.pause()
		expectUntouched()
	})
}
