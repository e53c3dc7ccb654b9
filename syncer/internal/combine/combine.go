// Package combine makes one status of those of an original's copies in several
// clusters. It does no I/O.
package combine

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/stale"
)

const observedGeneration = "observedGeneration"

// Report is one target's part.
type Report struct {
	Target string
	// Status has the original's generations. It is nil if there is none yet.
	Status    fields.Map
	RolledOut bool
	// StaleSince is when the target's heartbeat lapsed, if it has.
	StaleSince time.Time
}

// Input is an original and its targets' reports.
type Input struct {
	Generation int64
	Reports    []Report
	// LooksRolledOut tells whether a client would take a status for that.
	LooksRolledOut func(status fields.Map) bool
}

// Status adds the counts up, and takes the worst of each condition and the oldest
// generation. Stale targets are left out, and named in a condition.
func Status(in Input) fields.Map {
	live := slices.DeleteFunc(slices.Clone(in.Reports), func(r Report) bool { return !r.StaleSince.IsZero() })
	// Where values cannot be added, an unfinished target's count.
	slices.SortStableFunc(live, func(a, b Report) int { return cmp.Compare(rank(a.RolledOut), rank(b.RolledOut)) })
	status, observed := fields.Map{}, in.Generation
	for _, report := range live {
		observed = min(observed, fields.Int(report.Status, observedGeneration))
		for key, value := range report.Status {
			switch count, isCount := value.(int64); {
			case key == "collisionCount":
				status[key] = max(count, fields.Int(status, key))
			case isCount:
				status[key] = count + fields.Int(status, key)
			case status[key] == nil:
				status[key] = runtime.DeepCopyJSONValue(value)
			}
		}
	}
	// One cluster's pods can make up the numbers that the spec asks of each. Clients
	// look at the generation first, so that is what holds them back.
	if len(live) > 0 && !live[0].RolledOut && in.LooksRolledOut(status) {
		observed = min(observed, in.Generation-1)
	}
	status[observedGeneration] = observed
	delete(status, "conditions")
	for _, condition := range slices.Concat(conditions(live), staleness(in.Reports)) {
		fields.Append(status, "conditions", condition)
	}
	return status
}

func rank(good bool) int {
	if good {
		return 1
	}
	return 0
}

func isGood(condition fields.Map) bool {
	return (fields.String(condition, "status") == "True") != (fields.String(condition, "type") == "ReplicaFailure")
}

func conditions(reports []Report) (worst []fields.Map) {
	for _, report := range reports {
		for _, condition := range fields.Objects(report.Status, "conditions") {
			condition = runtime.DeepCopyJSON(condition)
			if !isGood(condition) {
				condition["message"] = report.Target + ": " + fields.String(condition, "message")
			}
			switch i := slices.IndexFunc(worst, func(c fields.Map) bool { return c["type"] == condition["type"] }); {
			case i < 0:
				worst = append(worst, condition)
			case isGood(worst[i]) && !isGood(condition):
				worst[i] = condition
			}
		}
	}
	for _, condition := range worst {
		for _, report := range reports {
			if condition["type"] == "Available" && isGood(condition) && fields.Find(report.Status, "type", "Available", "conditions") == nil {
				condition["status"], condition["reason"], condition["message"] = "False", "NotReported", report.Target+" has not reported yet"
			}
		}
	}
	slices.SortFunc(worst, func(a, b fields.Map) int { return cmp.Compare(fields.String(a, "type"), fields.String(b, "type")) })
	return worst
}

func staleness(reports []Report) []fields.Map {
	var names []string
	var since time.Time
	for _, report := range reports {
		if !report.StaleSince.IsZero() {
			if names = append(names, report.Target); report.StaleSince.After(since) {
				since = report.StaleSince
			}
		}
	}
	if names == nil {
		return nil
	}
	return []fields.Map{{
		"type": stale.Condition, "status": "True", "reason": "HeartbeatLapsed", "lastTransitionTime": since.UTC().Format(time.RFC3339),
		"message": "this status leaves out " + strings.Join(names, ", ") + ", whose heartbeat has stopped",
	}}
}
