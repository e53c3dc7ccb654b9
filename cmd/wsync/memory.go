package main

import (
	"os"
	"runtime/debug"
)

// gcPercent is below Go's 100. Most of the agent's heap is packed objects, which a
// collection need not look into, so collecting more often costs little.
const gcPercent = 40

// tuneMemory leaves a GOGC in the environment alone.
func tuneMemory() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
}
