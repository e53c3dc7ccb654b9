// Package archive writes tar files whose bytes depend on nothing but the files in them.
package archive

import (
	"archive/tar"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
)

// File is an entry of an archive. All belong to root.
type File struct {
	// Mode has Unix's bits. Zero means 0o644.
	Mode int64
	Data []byte
	// Link makes the entry a symbolic link.
	Link string
}

// Program is a file that everyone may run.
func Program(data []byte) File { return File{Mode: 0o755, Data: data} }

// Files are entries by relative path. A path that ends in a slash is a directory; parents are implied.
type Files map[string]File

// Add adds every regular file of a tree, under dir.
func (files Files) Add(dir string, tree fs.FS) error {
	return fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := fs.ReadFile(tree, name)
		files[path.Join(dir, name)] = File{Data: data}
		return err
	})
}

// WriteTar writes the files in the order of their paths.
func (files Files) WriteTar(w io.Writer) error {
	all := Files{}
	for name := range files {
		for dir := path.Dir(name); dir != "." && dir != "/"; dir = path.Dir(dir) {
			all[dir+"/"] = File{Mode: 0o755}
		}
	}
	maps.Copy(all, files)

	out := tar.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if err := out.WriteHeader(all[name].header(name)); err != nil {
			return err
		}
		if _, err := out.Write(all[name].Data); err != nil {
			return err
		}
	}
	return out.Close()
}

// modified is every entry's time. GNU tar warns of the epoch itself.
var modified = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

func (f File) header(name string) *tar.Header {
	header := &tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: f.Mode, Size: int64(len(f.Data)), ModTime: modified}
	if f.Mode == 0 {
		header.Mode = 0o644
	}
	switch {
	case f.Link != "":
		header.Typeflag, header.Linkname, header.Mode = tar.TypeSymlink, f.Link, 0o777
	case strings.HasSuffix(name, "/"):
		header.Typeflag = tar.TypeDir
	}
	return header
}
