package main

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"github.com/wsync-dev/wsync/internal/program/release/oci"
)

// writeImage writes one image index of the Linux binaries.
func (r release) writeImage() error {
	name := r.image + ":" + r.tag()
	reference, err := oci.ParseReference(name)
	if err != nil {
		return err
	}
	var images []oci.Image
	for _, b := range r.binaries {
		if b.os == "linux" {
			image := oci.Wsync(b.data, b.architecture, r.version)
			image.Compression = gzip.DefaultCompression
			images = append(images, image)
		}
	}
	if len(images) == 0 {
		return errors.New("an image needs a binary for Linux")
	}
	var digest string
	if err := r.create("wsync-image.tar", func(w io.Writer) (err error) {
		digest, err = oci.WriteArchive(w, reference, images...)
		return err
	}); err != nil {
		return err
	}
	fmt.Printf("%s@%s\n", name, digest)
	return nil
}
