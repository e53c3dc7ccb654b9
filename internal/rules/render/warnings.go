package render

import (
	"fmt"
	"strings"
)

// maxWarnings keeps an object's warnings fit for one Event.
const maxWarnings = 3

// joinWarnings returns the value of marks.Warnings.
func joinWarnings(warnings []string) string {
	if more := len(warnings) - maxWarnings; more > 0 {
		// The digest has a change among the rest make a new Warning too.
		warnings = append(warnings[:maxWarnings:maxWarnings], fmt.Sprintf("And %d more (%s)", more, Digest(strings.Join(warnings, "\n"))[:6]))
	}
	return strings.Join(warnings, ". ")
}
