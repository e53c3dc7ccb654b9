package main

import "testing"

func TestOnlyASmallHeapGetsMoreRoom(t *testing.T) {
	for liveMiB, want := range map[uint64]int{0: 400, 2: 400, 16: 100, 32: 50, 40: 40, 500: 40} {
		if got := gcPercentFor(liveMiB << 20); got != want {
			t.Errorf("a live heap of %d MiB gets GOGC=%d, want %d", liveMiB, got, want)
		}
	}
}
