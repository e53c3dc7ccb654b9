package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/wsync-dev/wsync/test/testbed/binaries"
	"github.com/wsync-dev/wsync/test/testbed/internal/ports"
	"github.com/wsync-dev/wsync/test/testbed/internal/process"
)

// Agent is a `wsync agent` process that can be stopped and started. It is not safe for concurrent use.
type Agent struct {
	// LogFile holds the output of every run.
	LogFile string

	spec    process.Spec
	process *process.Process // nil while stopped
}

// StartAgent starts an agent for the cluster that kubeconfig names, and does not wait for it. It opens
// no port and holds no election, unless args, which come last and so win, say otherwise.
func StartAgent(ctx context.Context, dir, kubeconfig string, args ...string) (*Agent, error) {
	return startWsync(ctx, dir, agentArgs(kubeconfig, args))
}

// StartOldAgent is StartAgent with the release that upgrades are tested from.
func StartOldAgent(ctx context.Context, dir, kubeconfig string, args ...string) (*Agent, error) {
	binary, err := binaries.OldWsync(ctx)
	if err != nil {
		return nil, err
	}
	return startBinary(binary, dir, agentArgs(kubeconfig, args))
}

func agentArgs(kubeconfig string, more []string) []string {
	return append([]string{
		"agent", "--kubeconfig=" + kubeconfig, "--leader-elect=false",
		"--metrics-bind-address=0", "--health-probe-bind-address=0",
	}, more...)
}

// startWsync starts one of the commands that run until they are stopped.
func startWsync(ctx context.Context, dir string, args []string) (*Agent, error) {
	binary, err := binaries.Wsync(ctx)
	if err != nil {
		return nil, err
	}
	return startBinary(binary, dir, args)
}

func startBinary(binary, dir string, args []string) (*Agent, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	log, err := os.CreateTemp(dir, args[0]+"-*.log")
	if err != nil {
		return nil, err
	}
	if err := log.Close(); err != nil {
		return nil, err
	}
	a := &Agent{LogFile: log.Name(), spec: process.Spec{Path: binary, Log: log.Name(), Env: isolatedEnv(os.DevNull), Args: args}}
	if err := a.Start(); err != nil {
		return nil, err
	}
	return a, nil
}

// Start starts a stopped agent again, with the same arguments.
func (a *Agent) Start() (err error) {
	if a.process != nil {
		return errors.New("the agent has not been stopped")
	}
	a.process, err = a.spec.Start()
	return err
}

// Stop sends SIGTERM and returns the exit error, with the end of the log. A stopped agent gives nil.
func (a *Agent) Stop() error {
	p := a.process
	if p == nil {
		return nil
	}
	a.process = nil
	if err := p.Stop(30 * time.Second); err != nil {
		return p.Explain(err)
	}
	return nil
}

// Kill is kill -9. It returns once the agent is gone.
func (a *Agent) Kill() {
	a.process.Kill()
	a.process = nil
}

// Restart is Stop and Start.
func (a *Agent) Restart() error {
	if err := a.Stop(); err != nil {
		return err
	}
	return a.Start()
}

// Alive returns nil while the agent runs, and otherwise says how it ended.
func (a *Agent) Alive() error {
	if a.process == nil {
		return errors.New("the agent was stopped")
	}
	select {
	case <-a.process.Done():
		return a.process.Explain(errors.Join(errors.New("exited by itself"), a.process.Wait()))
	default:
		return nil
	}
}

// PID is the running agent's process id, or 0.
func (a *Agent) PID() int {
	if a.process == nil {
		return 0
	}
	return a.process.PID()
}

// Log returns all that the agent has logged, or why that cannot be read.
func (a *Agent) Log() string {
	data, err := os.ReadFile(a.LogFile)
	if err != nil {
		return fmt.Sprintf("(no log: %v)", err)
	}
	return string(data)
}

// ReserveAddress gives a loopback host:port that no other test will use, say for an agent's metrics.
func ReserveAddress() (address string, release func(), err error) {
	port, err := ports.Reserve()
	if err != nil {
		return "", nil, err
	}
	return port.Address(), port.Release, nil
}
