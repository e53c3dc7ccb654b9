package binaries

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// OldVersion is the version of OldWsync.
const OldVersion = "f965157"

const (
	oldCommit = "f965157aa313648b6b1ecd0005a80d6dbc94a0be"
	// oldStamp names the variable where that commit has it.
	oldStamp = "-X github.com/wsync-dev/wsync/internal/version.version=" + OldVersion
)

// OldWsync returns the path of the release that upgrades are tested from, built from git history.
func OldWsync(ctx context.Context) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	dir, err := cached(ctx, "wsync-"+OldVersion, func(dir string) error {
		source := filepath.Join(dir, "source")
		defer os.RemoveAll(source)
		if err := exportCommit(ctx, root, oldCommit, source); err != nil {
			return err
		}
		cmd := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-ldflags", "-s -w "+oldStamp, "-o", filepath.Join(dir, "wsync"), "./cmd/wsync")
		cmd.Dir, cmd.Env = source, append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off")
		return runShowingProgress("building wsync "+OldVersion+" (once)", cmd)
	})
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, "wsync"), nil
}

// exportCommit writes the files of a commit into dir.
func exportCommit(ctx context.Context, repository, commit, dir string) error {
	git := func(args ...string) error {
		return run("git "+args[0], exec.CommandContext(ctx, "git", append([]string{"-C", repository}, args...)...))
	}
	if err := git("cat-file", "-e", commit+"^{commit}"); err != nil {
		return fmt.Errorf("the git history in %s must have commit %s; in a shallow clone, run `git fetch --unshallow`: %w", repository, commit, err)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	archive := filepath.Join(dir, "source.tar")
	if err := git("archive", "--output", archive, commit); err != nil {
		return err
	}
	return run("unpacking "+commit, exec.CommandContext(ctx, "tar", "-xf", archive, "-C", dir))
}
