// Package check judges a history against the guarantees, with one checker for each. It shares no code
// with the agent, whose mistakes it would otherwise repeat.
package check

import (
	"errors"
	"fmt"
	"slices"

	"github.com/wsync-dev/wsync/test/faults/history"
)

// Checker returns every way in which a history breaks one guarantee.
type Checker struct {
	Guarantee string
	Check     func(*history.History) error
}

// All has the checkers, in the order of the guarantees.
var All = []Checker{
	{"Converges", Converges},
	{"Unknown is not deleted", UnknownIsNotDeleted},
	{"Keeps data", KeepsData},
	{"Touches only its own", TouchesOnlyItsOwn},
	{"Runs once", RunsOnce},
	{"Quiet at rest", QuietAtRest},
	{"Fails alone", FailsAlone},
	{"Says why", SaysWhy},
	{"Tenants stay inside", TenantsStayInside},
	{"Never blocks a tenant", NeverBlocksATenant},
}

// findings collects what is wrong.
type findings []string

func (f *findings) add(format string, args ...any) { *f = append(*f, fmt.Sprintf(format, args...)) }

func (f *findings) include(when string, err error) {
	if err != nil {
		f.add("%s: %v", when, err)
	}
}

func (f findings) err() error {
	var all []error
	for _, text := range slices.Compact(slices.Sorted(slices.Values(f))) {
		all = append(all, errors.New(text))
	}
	return errors.Join(all...)
}
