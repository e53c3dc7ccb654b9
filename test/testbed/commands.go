package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wsync-dev/wsync/test/testbed/binaries"
	"github.com/wsync-dev/wsync/test/testbed/internal/process"
)

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	ExitCode       int

	command string
}

// Err is nil if the command succeeded, and otherwise carries its stderr.
func (r Result) Err() error {
	if r.ExitCode == 0 {
		return nil
	}
	return fmt.Errorf("%s: exit code %d: %s", r.command, r.ExitCode, strings.TrimSpace(r.Stderr))
}

// Wsync runs the wsync command. The error is only for a command that could not be run to its end:
// see Result.Err. The command finds no kubeconfig but those that args name.
func Wsync(ctx context.Context, stdin string, args ...string) (Result, error) {
	binary, err := binaries.Wsync(ctx)
	if err != nil {
		return Result{}, err
	}
	return runCommand(ctx, binary, isolatedEnv(os.DevNull), stdin, args)
}

// OldWsync is Wsync with the release that upgrades are tested from.
func OldWsync(ctx context.Context, stdin string, args ...string) (Result, error) {
	binary, err := binaries.OldWsync(ctx)
	if err != nil {
		return Result{}, err
	}
	return runCommand(ctx, binary, isolatedEnv(os.DevNull), stdin, args)
}

// Kubectl runs kubectl as the admin and returns its stdout. A failure's error carries its stderr.
func (e *Endpoint) Kubectl(ctx context.Context, stdin string, args ...string) (string, error) {
	binary, err := binaries.Kubectl(ctx)
	if err != nil {
		return "", err
	}
	return e.runClient(ctx, binary, stdin, args)
}

// Helm runs helm as the admin and returns its stdout. A failure's error carries its stderr.
func (e *Endpoint) Helm(ctx context.Context, args ...string) (string, error) {
	binary, err := binaries.Helm(ctx)
	if err != nil {
		return "", err
	}
	return e.runClient(ctx, binary, "", args)
}

func (e *Endpoint) runClient(ctx context.Context, binary, stdin string, args []string) (string, error) {
	// A new home each time keeps out the user's settings, and a discovery cache from before an API import.
	home, err := os.MkdirTemp(e.dir, "home")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(home)
	result, err := e.Run(ctx, binary, home, stdin, args...)
	if err != nil {
		return result.Stdout, err
	}
	return result.Stdout, result.Err()
}

// Run runs a client as the admin, with its caches and settings in home. The error is only for a
// command that could not be run to its end: see Result.Err.
func (e *Endpoint) Run(ctx context.Context, binary, home, stdin string, args ...string) (Result, error) {
	return runCommand(ctx, binary, append(isolatedEnv(e.Kubeconfig), "HOME="+home), stdin, args)
}

func runCommand(ctx context.Context, binary string, env []string, stdin string, args []string) (Result, error) {
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = env, strings.NewReader(stdin), &stdout, &stderr
	err := process.Run(cmd)
	result := Result{
		Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: cmd.ProcessState.ExitCode(),
		command: filepath.Base(binary) + " " + strings.Join(args, " "),
	}
	if err == nil || result.ExitCode > 0 {
		return result, nil
	}
	return result, fmt.Errorf("%s: %w\n%s", result.command, errors.Join(err, ctx.Err()), result.Stderr)
}

// isolatedEnv is our environment less all that could lead a child to a real cluster.
func isolatedEnv(kubeconfig string) []string {
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return slices.ContainsFunc([]string{"KUBE", "HELM_", "XDG_", "POD_NAMESPACE="}, func(prefix string) bool {
			return strings.HasPrefix(variable, prefix)
		})
	})
	return append(env, "KUBECONFIG="+kubeconfig)
}
