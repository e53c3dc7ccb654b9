package main

import (
	"cmp"
	"os"
	"time"

	"github.com/prometheus/procfs"
)

// cpuUse is the CPU that each party has taken. The servers are the API servers, their etcds and the controller
// manager. The clients are this program, with its stand-in kubelet, and the commands that it has run, such as Helm.
type cpuUse struct{ servers, clients, agent time.Duration }

func (u cpuUse) plus(other cpuUse) cpuUse {
	return cpuUse{u.servers + other.servers, u.clients + other.clients, u.agent + other.agent}
}

// noteShares tells whose the CPU of some work was.
func (all *figures) noteShares(work string, u cpuUse) {
	percent := func(part time.Duration) float64 {
		return 100 * part.Seconds() / (u.servers + u.clients + u.agent).Seconds()
	}
	all.note("the servers' share of all CPU "+work+", %", goal{}, percent(u.servers))
	all.note("the agent's share "+work+", %", goal{}, percent(u.agent))
}

// countCPU returns what tells the CPU that has been taken since. The agent may be nil.
func countCPU(a *agent) func() (cpuUse, error) {
	before, beforeErr := cpuSoFar(a)
	return func() (cpuUse, error) {
		now, err := cpuSoFar(a)
		return cpuUse{now.servers - before.servers, now.clients - before.clients, now.agent - before.agent}, cmp.Or(beforeErr, err)
	}
}

// cpuSoFar takes each running child but the agent for a server.
func cpuSoFar(a *agent) (u cpuUse, err error) {
	processes, err := procfs.AllProcs()
	for _, process := range processes {
		stat, err := process.Stat()
		switch {
		case err != nil: // it has just ended
		case stat.PID == os.Getpid():
			ended := procfs.ProcStat{UTime: uint(stat.CUTime), STime: uint(stat.CSTime)}
			u.clients = cpuTime(stat) + cpuTime(ended)
		case a != nil && stat.PID == a.PID():
			u.agent = cpuTime(stat)
		case stat.PPID == os.Getpid():
			u.servers += cpuTime(stat)
		}
	}
	return u, err
}

func cpuTime(stat procfs.ProcStat) time.Duration {
	return time.Duration(stat.CPUTime() * float64(time.Second))
}
