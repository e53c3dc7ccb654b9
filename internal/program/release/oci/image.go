// Package oci builds Linux container images without a daemon or a base image.
package oci

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"github.com/distribution/reference"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/wsync-dev/wsync/internal/program/release/archive"
)

// Image is an image of one layer, for one architecture.
type Image struct {
	Architecture string // as in GOARCH
	Files        archive.Files
	Config       v1.Config
	// Compression is the layer's gzip level. Zero stores it as it is.
	Compression int
}

func (i Image) build() (v1.Image, error) {
	var content bytes.Buffer
	if err := i.Files.WriteTar(&content); err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(
		func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content.Bytes())), nil },
		tarball.WithMediaType(types.OCILayer), tarball.WithCompressionLevel(i.Compression), tarball.WithCompressedCaching,
	)
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	configured, err := mutate.ConfigFile(base, &v1.ConfigFile{
		OS: "linux", Architecture: i.Architecture, Config: i.Config, RootFS: v1.RootFS{Type: "layers"},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(configured, layer)
}

// Reference is an image's name and tag.
type Reference = reference.NamedTagged

// ParseReference reads NAME:TAG, and completes the name as container runtimes do.
func ParseReference(text string) (Reference, error) {
	named, err := reference.ParseNormalizedNamed(text)
	if err != nil {
		return nil, fmt.Errorf("%q is no image name: %w", text, err)
	}
	tagged, ok := named.(Reference)
	if _, digested := named.(reference.Digested); !ok || digested {
		return nil, fmt.Errorf("the image name %q must have a tag, and no digest", text)
	}
	return tagged, nil
}

// WriteArchive writes one index of the images as an OCI archive, and returns the index's digest.
func WriteArchive(w io.Writer, name Reference, images ...Image) (digest string, err error) {
	var index v1.ImageIndex = empty.Index
	for _, image := range images {
		built, err := image.build()
		if err != nil {
			return "", err
		}
		platform := &v1.Platform{OS: "linux", Architecture: image.Architecture}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: built, Descriptor: v1.Descriptor{Platform: platform}})
	}
	hash, err := index.Digest()
	if err != nil {
		return "", err
	}

	dir, err := os.MkdirTemp("", "wsync-image-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	if _, err := layout.Write(dir, mutate.AppendManifests(empty.Index, mutate.IndexAddendum{
		Add: index,
		Descriptor: v1.Descriptor{Annotations: map[string]string{
			"org.opencontainers.image.ref.name": name.Tag(),
			"io.containerd.image.name":          name.String(), // what an import calls it
		}},
	})); err != nil {
		return "", err
	}
	files := archive.Files{}
	if err := files.Add(".", os.DirFS(dir)); err != nil {
		return "", err
	}
	return hash.String(), files.WriteTar(w)
}
