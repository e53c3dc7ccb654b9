package main

import (
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"regexp"
	"strings"

	"github.com/wsync-dev/wsync/internal/program/release/archive"
)

// writeArchives writes an archive for each binary, and their checksums as sha256sum reads them.
func (r release) writeArchives() error {
	shared, err := r.companions()
	if err != nil {
		return err
	}
	var checksums strings.Builder
	for _, b := range r.binaries {
		top := strings.Join([]string{"wsync", r.version, b.os, b.architecture}, "_")
		program := "wsync"
		if b.os == "windows" {
			program += ".exe"
		}
		files := archive.Files{path.Join(top, program): archive.Program(b.data)}
		for name, file := range shared {
			files[path.Join(top, name)] = file
		}
		name, hash := top+".tar.gz", sha256.New()
		if err := r.create(name, func(w io.Writer) error {
			compressed := gzip.NewWriter(io.MultiWriter(w, hash))
			return errors.Join(files.WriteTar(compressed), compressed.Close())
		}); err != nil {
			return err
		}
		fmt.Fprintf(&checksums, "%x  %s\n", hash.Sum(nil), name)
	}
	return r.create("SHA256SUMS", func(w io.Writer) error {
		_, err := io.WriteString(w, checksums.String())
		return err
	})
}

// companionName matches manuals, manifests and the chart's templates, and so no source or stray binary.
var companionName = regexp.MustCompile(`^[^.].*\.(md|yaml|json|tpl|txt|lua)$`)

// companions are what a user needs besides the binary, at the paths by which the manuals name them.
func (r release) companions() (archive.Files, error) {
	readme, err := os.ReadFile("README.md")
	if err != nil {
		return nil, err
	}
	files := archive.Files{"README.md": {Data: readme}}
	for _, dir := range []string{"contrib", "docs", "transformations"} {
		if err := files.Add(dir, os.DirFS(dir)); err != nil {
			return nil, fmt.Errorf("reading %s: %w", dir, err)
		}
	}
	maps.DeleteFunc(files, func(name string, _ archive.File) bool { return !companionName.MatchString(path.Base(name)) })
	return files, r.stampChart(files)
}

var appVersion = regexp.MustCompile(`(?m)^appVersion:.*$`)

// stampChart makes the release's image the chart's default.
func (r release) stampChart(files archive.Files) error {
	const name = "contrib/chart/Chart.yaml"
	if !appVersion.Match(files[name].Data) {
		return fmt.Errorf("%s has no appVersion", name)
	}
	files[name] = archive.File{Data: appVersion.ReplaceAllLiteral(files[name].Data, fmt.Appendf(nil, "appVersion: %q", r.tag()))}
	return nil
}
