package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestKubeconfigsHaveLimitsInFilesAndPipes(t *testing.T) {
	const sound = "{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: 'https://c.invalid'}}]}"
	for text, want := range map[string]string{
		sound: "https://c.invalid",
		strings.Repeat("[", 101) + strings.Repeat("]", 101): "is nested more than 100 levels deep",
	} {
		file := filepath.Join(t.TempDir(), "kubeconfig")
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, path := range []string{file, pipeOf(t, text)} {
			config, err := (&server{kubeconfig: path}).config()
			got := fmt.Sprint(err)
			if err == nil {
				got = config.Host
			}
			if !strings.Contains(got, want) {
				t.Errorf("%s: got %s, want %s", path, got, want)
			}
		}
	}
}

// pipeOf returns a path as a shell's <(…) does.
func pipeOf(t *testing.T, text string) string {
	reader, writer, err := os.Pipe()
	if err == nil {
		_, err = writer.WriteString(text)
	}
	if err != nil || writer.Close() != nil {
		t.Fatal("cannot fill a pipe:", err)
	}
	t.Cleanup(func() { _ = reader.Close() })
	return fmt.Sprint("/dev/fd/", reader.Fd())
}

func TestAMistakeInValuesIsLocated(t *testing.T) {
	const want = "<stdin>:2: the line is indented with a tab; use spaces"
	if _, err := (&chartValues{files: []string{"-"}}).objects(strings.NewReader("agent:\n\treplicas: 2\n")); err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}
