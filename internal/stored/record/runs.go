package record

import "slices"

const (
	// spareRuns is how many completed runs are kept although nothing depends on
	// them, as a dependant may yet arrive.
	spareRuns = 256
	// maxRuns keeps the record far below the size that an annotation may have.
	maxRuns = 4096
)

// Outcome is how the last run of a name has ended.
type Outcome struct {
	Digest    string
	Completed bool
}

// NoteOutcomes brings CompletedRuns up to date, and forgets the oldest of those
// that are not needed.
func (r *Record) NoteOutcomes(outcomes []Outcome, needed func(digest string) bool) {
	runs := slices.Clone(r.CompletedRuns)
	for _, outcome := range outcomes {
		if runs = slices.DeleteFunc(runs, func(digest string) bool { return digest == outcome.Digest }); outcome.Completed {
			runs = append(runs, outcome.Digest)
		}
	}
	if len(runs) > spareRuns {
		spare := 0
		slices.Reverse(runs)
		runs = slices.DeleteFunc(runs, func(digest string) bool {
			if needed(digest) {
				return false
			}
			spare++
			return spare > spareRuns
		})
		runs = runs[:min(len(runs), maxRuns)]
		slices.Reverse(runs)
	}
	r.CompletedRuns = runs
}
