package view

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/apis"
	"github.com/wsync-dev/wsync/syncer/internal/informer"
)

func TestWhatEachDecisionWaitsFor(t *testing.T) {
	lastNews, broken := time.Now(), errors.New("broken")
	before, since := lastNews.Add(-time.Second), lastNews.Add(time.Second)
	served := APIs{Workspace: apis.API{Resource: kube.Pods}}
	synced := cacheCondition{synced: true}
	failing := func(at time.Time, synced bool) cacheCondition {
		return cacheCondition{informer.Health{Err: broken, FailedAt: at}, synced}
	}
	undiscovered := func(at time.Time) condition {
		return condition{APIs: APIs{Unusable: broken, Undiscovered: true}, discoveryFailedAt: at}
	}
	needs := []struct {
		name string
		Need
	}{
		{"namespace", ToJudgeNamespace}, {"moved", ToFindMovedPVCs}, {"order", ToOrderDeletions},
		{"unwitnessed", ToOrderUnwitnessed}, {"wave", ToStartWave}, {"count", ToCountDeletions}, {"disown", ToDisownSource},
	}
	for name, c := range map[string]struct {
		condition
		starting bool
		waiting  string
	}{
		"synced":                       {condition: condition{APIs: served, originals: synced, copies: synced}, starting: true},
		"originals on their way":       {condition: condition{APIs: served, copies: synced}, waiting: "namespace order unwitnessed wave count disown"},
		"copies on their way":          {condition: condition{APIs: served, originals: synced}, waiting: "namespace moved order count disown"},
		"copies fail":                  {condition: condition{APIs: served, originals: synced, copies: failing(since, false)}, waiting: "moved disown"},
		"an outage, not yet retried":   {condition: condition{APIs: served, originals: failing(before, true), copies: synced}, waiting: "unwitnessed wave count"},
		"broken by itself":             {condition: condition{APIs: served, originals: failing(since, true), copies: synced}},
		"undiscovered at the start":    {condition: undiscovered(since), starting: true, waiting: "moved order unwitnessed wave count disown"},
		"undiscovered, not retried":    {condition: undiscovered(before), waiting: "moved unwitnessed wave count disown"},
		"undiscovered for good":        {condition: undiscovered(since), waiting: "moved disown"},
		"served by neither side":       {condition: condition{APIs: APIs{Unusable: broken}}, starting: true, waiting: "disown"},
		"served by the workspace only": {condition: condition{APIs: APIs{Unusable: broken, Workspace: served.Workspace}}, waiting: "unwitnessed wave disown"},
	} {
		var waiting []string
		for _, need := range needs {
			if need.waitsFor(c.condition, moment{c.starting, lastNews}) {
				waiting = append(waiting, need.name)
			}
		}
		if got := strings.Join(waiting, " "); got != c.waiting {
			t.Errorf("%s: %q wait, want %q", name, got, c.waiting)
		}
	}
}
