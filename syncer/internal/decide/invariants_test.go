package decide

import "testing"

// eachFacts visits every combination of facts that does not contradict itself.
func eachFacts(visit func(Facts)) {
	var f Facts
	o, c := &f.Original, &f.Copy
	flags := []*bool{
		&o.Exists, &o.Deleting, &o.Cascading, &o.AwaitsKubelet, &o.Started, &o.Finished,
		&c.Exists, &c.Deleting, &c.Current, &c.Finalizer, &c.Finished,
		&f.Run, &f.Precious, &f.Propagates, &f.Selected, &f.Stray, &f.StatusPending, &f.Witnessed,
		&f.Live, &f.ClusterSweeps, &f.WorkspaceSweeps, &f.Moved, &f.HoldsData,
	}
	for bits := range 1 << len(flags) {
		c.Held, c.Release = "", ""
		for i, flag := range flags {
			*flag = bits>>i&1 == 1
		}
		if !o.Exists && (*o != Original{} || c.Current) || !c.Exists && *c != (Copy{}) ||
			(o.Cascading || o.AwaitsKubelet) && !o.Deleting || (f.ClusterSweeps || f.WorkspaceSweeps) && !f.Live ||
			(o.Started || o.Finished || c.Finished) && !f.Run || f.Moved && f.Selected || f.HoldsData && (!f.Live || c.Current && !f.Moved || !c.Current && f.Witnessed) {
			continue
		}
		for _, f.Missing = range []Missing{Counting, Few, TooMany} {
			for _, c.Held = range []Reason{"", MassDeletion, Deselected, Moved} {
				for _, c.Release = range []Release{"", ReleaseDelete, ReleaseAdopt} {
					f.HistoryUnread = false
					visit(f)
					if f.HistoryUnread = c.Exists && !c.Current && !f.Witnessed; f.HistoryUnread {
						visit(f)
					}
				}
			}
		}
	}
}

func TestInvariants(t *testing.T) {
	seen := func(f Facts) bool { return f.Witnessed || f.Copy.Current && f.Original.Deleting }
	byAdmin := func(f Facts) bool { return f.Copy.Release == ReleaseDelete }
	// What another target has taken over goes, but for data and runs under way.
	handedOver := func(f Facts) bool {
		return f.Moved && f.Live && f.Copy.Current && !f.Original.Cascading && !f.Original.AwaitsKubelet && !f.HoldsData && (!f.Run || f.Copy.Finished && !f.StatusPending)
	}
	type invariant struct {
		name  string
		holds func(Facts) bool
	}
	invariants := map[Step][]invariant{
		ReadLive:        {{"live facts are not read again", func(f Facts) bool { return !f.Live }}},
		RemoveFinalizer: {{"it needs live facts and a deleted copy", func(f Facts) bool { return f.Live && f.Copy.Deleting }}},
		WriteStatus:     {{"status comes from the original's own copy", func(f Facts) bool { return f.Copy.Current }}},
		FailRun: {{"only a started run without a copy, read live, is failed", func(f Facts) bool {
			return f.Live && f.Original.Started && !f.Original.Finished && !f.Copy.Exists
		}}},
		Sync: {
			{"it needs a selected original", func(f Facts) bool { return f.Original.Exists && f.Selected }},
			{"a run starts only if it never has, by a live read", func(f Facts) bool {
				return !f.Run || f.Copy.Exists || f.Live && f.Original == Original{Exists: true}
			}},
			{"only the admin adopts", func(f Facts) bool { return !f.Copy.Exists || f.Copy.Current || f.Copy.Release == ReleaseAdopt }},
		},
		DeleteOriginal: {
			{"it needs live facts", func(f Facts) bool { return f.Live }},
			{"the tenant asked, or somebody deleted the copy alone", func(f Facts) bool {
				return f.Original.Deleting ||
					f.Propagates && f.Copy.Current && f.Copy.Deleting && f.Copy.Finalizer && !f.ClusterSweeps && !f.StatusPending
			}},
		},
		DeleteCopy: {
			{"an unwitnessed deletion needs live facts", func(f Facts) bool { return seen(f) || f.Live }},
			{"a wanted copy stays", func(f Facts) bool {
				return !f.Copy.Current || f.Original.Deleting || !f.Selected && byAdmin(f) || handedOver(f)
			}},
			{"a copy to be adopted stays", func(f Facts) bool { return f.Copy.Release != ReleaseAdopt }},
			{"a held copy stays", func(f Facts) bool {
				return f.Copy.Held == "" || f.Copy.Held == Deselected || byAdmin(f) || f.Copy.Finished || handedOver(f)
			}},
			{"a stray stays", func(f Facts) bool { return !f.Stray || byAdmin(f) }},
			{"a mass deletion is held", func(f Facts) bool {
				return seen(f) || f.Missing == Few || byAdmin(f) || f.Copy.Finished || handedOver(f)
			}},
			{"an owner of data goes only when witnessed", func(f Facts) bool { return !f.HoldsData || f.Run || byAdmin(f) || seen(f) }},
			{"data goes only when witnessed and confirmed", func(f Facts) bool {
				return !f.Precious || f.Run || byAdmin(f) || seen(f) && f.Live && !f.WorkspaceSweeps || handedOver(f)
			}},
		},
		Hold: {
			{"pruning is never held", func(f Facts) bool {
				return !f.Copy.Finished || f.Original.Exists || f.Stray || f.Copy.Release == ReleaseAdopt
			}},
			{"no hold begins before the history has been read", func(f Facts) bool {
				return !f.HistoryUnread || f.Copy.Held != "" && f.Copy.Held != Deselected || f.Stray || f.Copy.Release == ReleaseAdopt
			}},
		},
	}
	reached := map[Step]bool{}
	eachFacts(func(f Facts) {
		decision := Next(f)
		reached[decision.Step] = true
		if (decision.Step == Hold) != (decision.Reason != "") {
			t.Fatalf("%v: holds, and only holds, have a reason: %+v", decision, f)
		}
		for _, invariant := range invariants[decision.Step] {
			if !invariant.holds(f) {
				t.Fatalf("%s breaks %q: %+v", decision.Step, invariant.name, f)
			}
		}
	})
	for step := range invariants {
		if !reached[step] {
			t.Errorf("no facts lead to %s", step)
		}
	}
}
