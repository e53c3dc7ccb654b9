package scheduler

import (
	"bytes"
	"runtime"
	"strconv"
	"time"
)

// step is a parked goroutine of a process, or else a function to call.
type step struct {
	action, subject string
	due             time.Duration
	// order breaks ties between steps that are due together.
	order int
	// instant is set if it takes no time.
	instant bool

	do func()

	process *Process
	orders  chan command
	// goroutine is the number of the parked one, if it was asked.
	goroutine uint64
	tryLock   func() bool
	locked    bool
}

// command is what a parked goroutine is told.
type command int

const (
	resume command = iota
	identify
)

// goroutineNumber is slow, so it is asked only of goroutines that park under one name in one step.
func goroutineNumber() uint64 {
	var header [40]byte
	words := bytes.Fields(header[:runtime.Stack(header[:], false)])
	number, err := strconv.ParseUint(string(words[1]), 10, 64)
	if err != nil {
		panic("a stack trace no longer starts with the goroutine's number: " + err.Error())
	}
	return number
}

// agenda is a heap of steps, the earliest first.
type agenda []*step

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }

func (a agenda) Less(i, j int) bool {
	if a[i].instant != a[j].instant {
		return a[i].instant
	}
	return a[i].due < a[j].due || a[i].due == a[j].due && a[i].order < a[j].order
}

func (a *agenda) Push(next any) { *a = append(*a, next.(*step)) }

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}
