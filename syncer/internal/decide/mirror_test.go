package decide

import "testing"

func TestNextMirror(t *testing.T) {
	source, shown, outdated := Source{Exists: true}, Mirror{Exists: true, Current: true}, Mirror{Exists: true}
	going, hastened := Source{Exists: true, Deleting: true}, Source{Exists: true, Deleting: true, Hastened: true}
	graceful := Mirror{Exists: true, Current: true, Deleting: true, AwaitsCluster: true}
	for name, c := range map[string]struct {
		facts MirrorFacts
		want  Step
	}{
		"a new source":                       {MirrorFacts{Wanted: true, Source: source}, ShowSource},
		"a shown one":                        {MirrorFacts{Wanted: true, Source: source, Mirror: shown}, ShowSource},
		"one that is terminating, and shown": {MirrorFacts{Wanted: true, Source: going, Mirror: shown}, ShowSource},
		"one that is terminating":            {MirrorFacts{Wanted: true, Source: going, MirrorDeleted: true, Live: true}, ShowSource},
		"mirrors are off":                    {MirrorFacts{Source: source, MirrorDeleted: true, Live: true}, Ignore},
		"mirrors were turned off":            {MirrorFacts{Source: source, Mirror: shown, Live: true}, DeleteMirror},
		"the cache lacks the source":         {MirrorFacts{Wanted: true, Mirror: outdated}, ReadLive},
		"the source is gone":                 {MirrorFacts{Wanted: true, Mirror: outdated, Live: true}, DeleteMirror},
		"another source has its name":        {MirrorFacts{Wanted: true, Source: source, Mirror: outdated, Live: true}, DeleteMirror},
		"the mirror is terminating":          {MirrorFacts{Wanted: true, Source: source, Mirror: Mirror{Exists: true, Deleting: true, Current: true}}, Ignore},
		"and nothing will end that":          {MirrorFacts{Wanted: true, Mirror: Mirror{Exists: true, Deleting: true, Stranded: true}}, FinishDeletion},
		"it has a grace period":              {MirrorFacts{Wanted: true, Source: source, Mirror: graceful, Live: true}, DeleteSource},
		"as part of a sweep":                 {MirrorFacts{Wanted: true, Source: source, Mirror: graceful, Live: true, Swept: true}, DeleteMirror},
		"which its source is in too":         {MirrorFacts{Wanted: true, Source: going, Mirror: graceful}, ShowSource},
		"which its source has ended":         {MirrorFacts{Wanted: true, Mirror: Mirror{Exists: true, Deleting: true, AwaitsCluster: true}, Live: true}, DeleteMirror},
		"which is cut short":                 {MirrorFacts{Wanted: true, Source: hastened, MirrorDeleted: true, Live: true}, DeleteSource},
		"but not by the tenant":              {MirrorFacts{Wanted: true, Source: hastened, MirrorDeleted: true, Live: true, Swept: true}, ShowSource},
		"its deletion was seen":              {MirrorFacts{Wanted: true, Source: source, MirrorDeleted: true}, ReadLive},
		"and is confirmed":                   {MirrorFacts{Wanted: true, Source: source, MirrorDeleted: true, Live: true}, DeleteSource},
		"but was part of a sweep":            {MirrorFacts{Wanted: true, Source: source, MirrorDeleted: true, Live: true, Swept: true}, ShowSource},
		"but it is there again":              {MirrorFacts{Wanted: true, Source: source, Mirror: shown, MirrorDeleted: true, Live: true}, ShowSource},
	} {
		if got := NextMirror(c.facts); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
