// Release packs built wsync binaries, one for each platform, for `make image` and `make dist`. What it
// writes depends only on its arguments and the checkout, which must be the working directory.
package main

import (
	"debug/buildinfo"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// release is what to pack, and where to.
type release struct {
	version, dir string
	image        string // its name, without a tag
	binaries     []binary
}

type binary struct {
	os, architecture string
	data             []byte
}

func (b binary) platform() string { return b.os + "/" + b.architecture }

func main() {
	var r release
	flag.StringVar(&r.version, "version", "", "the version that the binaries were built with")
	flag.StringVar(&r.dir, "dir", "dist", "where to write")
	flag.StringVar(&r.image, "image", "wsync", "the image's name, without a tag")
	flag.Parse()
	write := map[string]func(release) error{"image": release.writeImage, "dist": release.writeArchives}[flag.Arg(0)]
	if write == nil || flag.NArg() < 2 {
		fmt.Fprintln(os.Stderr, "usage: release -version VERSION [-dir DIR] [-image NAME] image|dist BINARY...")
		os.Exit(2)
	}
	err := r.prepare(flag.Args()[1:])
	if err == nil {
		err = write(r)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

// validVersion is what fits in both a file's name and an image's tag.
var validVersion = regexp.MustCompile(`^\w[\w.+-]{0,127}$`)

func (r *release) prepare(paths []string) error {
	if !validVersion.MatchString(r.version) {
		return fmt.Errorf("the version %q must start with a letter or digit, and have only those and . _ + -", r.version)
	}
	for _, path := range paths {
		b, err := readBinary(path)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(r.binaries, func(other binary) bool { return other.platform() == b.platform() }) {
			return fmt.Errorf("%s is a second binary for %s", path, b.platform())
		}
		r.binaries = append(r.binaries, b)
	}
	slices.SortFunc(r.binaries, func(a, b binary) int { return strings.Compare(a.platform(), b.platform()) })
	return os.MkdirAll(r.dir, 0o755)
}

// readBinary takes the platform from the binary itself, so that none can be mislabelled.
func readBinary(path string) (binary, error) {
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return binary{}, err
	}
	settings := map[string]string{}
	for _, setting := range info.Settings {
		settings[setting.Key] = setting.Value
	}
	if settings["CGO_ENABLED"] != "0" {
		return binary{}, fmt.Errorf("%s may need a C library: build it with CGO_ENABLED=0", path)
	}
	data, err := os.ReadFile(path)
	return binary{os: settings["GOOS"], architecture: settings["GOARCH"], data: data}, err
}

// tag is the version as an image's tag, which cannot have a plus.
func (r release) tag() string { return strings.ReplaceAll(r.version, "+", "-") }

// create writes a file of the release, and leaves none after a failure.
func (r release) create(name string, write func(io.Writer) error) error {
	path := filepath.Join(r.dir, name)
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	if err := errors.Join(write(file), file.Close()); err != nil {
		return errors.Join(fmt.Errorf("writing %s: %w", path, err), os.Remove(path))
	}
	fmt.Println(path)
	return nil
}
