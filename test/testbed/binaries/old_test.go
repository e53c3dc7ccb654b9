package binaries

import (
	"os/exec"
	"strings"
	"testing"
)

func TestMissingCommitIsExplained(t *testing.T) {
	repository := t.TempDir()
	if err := run("git init", exec.CommandContext(t.Context(), "git", "init", repository)); err != nil {
		t.Fatal(err)
	}
	err := exportCommit(t.Context(), repository, oldCommit, t.TempDir())
	if err == nil || !strings.Contains(err.Error(), "must have commit "+oldCommit) {
		t.Fatalf("got %v, want an error that names the missing commit", err)
	}
}
