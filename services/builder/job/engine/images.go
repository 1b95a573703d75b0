package engine

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/moby/moby/api/types/jsonstream"
	"github.com/moby/moby/client"
)

// Platform returns the one that the engine runs.
func (e Engine) Platform(ctx context.Context) (v1.Platform, error) {
	version, err := e.Client.ServerVersion(ctx, client.ServerVersionOptions{})

	return v1.Platform{OS: version.Os, Architecture: version.Arch}, err
}

// Has reports whether an image has been loaded under this name.
func (e Engine) Has(ctx context.Context, name string) (bool, error) {
	_, err := e.Client.ImageInspect(ctx, name)

	return err == nil, unlessGone(err)
}

// Cargo is an image on its way to the engine.
type Cargo struct {
	Config v1.ConfigFile
	// Layer writes one uncompressed, and fails unless it has the digest that Config claims. The engine would not check:
	// it takes its own copy of any layer that it has, whoever brought that.
	Layer func(index int, w io.Writer) error
	// Spool is a folder for one layer at a time.
	Spool string
}

// Load gives the engine an image, without its ONBUILD triggers. The lease is written into it, so each lease has an image
// of its own. The engine's build cache is found from a step's parent, and so is not shared either.
func (e Engine) Load(ctx context.Context, lease Lease, tag string, cargo Cargo) error {
	cargo.Config.Container, cargo.Config.Config.OnBuild = string(lease), nil
	reader, writer := io.Pipe()
	packed := make(chan error, 1)

	go func() {
		err := cargo.pack(tar.NewWriter(writer), lease.Image(tag))
		packed <- err

		writer.CloseWithError(err)
	}()

	reply, err := e.Client.ImageLoad(ctx, reader, client.ImageLoadWithQuiet(true))
	if err == nil {
		err = follow(reply, func(*jsonstream.Message) {})
	}

	reader.Close()

	if failed := <-packed; failed != nil && !errors.Is(failed, io.ErrClosedPipe) {
		return failed
	}

	return err
}

// pack writes the manifest last, so that an archive that is cut short at a false layer loads nothing.
func (c *Cargo) pack(archive *tar.Writer, name string) error {
	manifest := tarball.Descriptor{Config: "config.json", RepoTags: []string{name}, Layers: []string{}}

	for i := range c.Config.RootFS.DiffIDs {
		manifest.Layers = append(manifest.Layers, fmt.Sprintf("%d.tar", i))
		if err := c.packLayer(archive, i, manifest.Layers[i]); err != nil {
			return err
		}
	}

	if err := packJSON(archive, manifest.Config, &c.Config); err != nil {
		return err
	}

	if err := packJSON(archive, "manifest.json", tarball.Manifest{manifest}); err != nil {
		return err
	}

	return archive.Close()
}

func (c *Cargo) packLayer(archive *tar.Writer, index int, name string) error {
	spool, err := os.CreateTemp(c.Spool, "layer-")
	if err != nil {
		return err
	}
	defer os.Remove(spool.Name())
	defer spool.Close()

	if err := c.Layer(index, spool); err != nil {
		return err
	}

	size, err := spool.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}

	return packFile(archive, name, size, io.NewSectionReader(spool, 0, size))
}

func packJSON[Content any](archive *tar.Writer, name string, content Content) error {
	encoded, err := json.Marshal(content)
	if err != nil {
		return err
	}

	return packFile(archive, name, int64(len(encoded)), bytes.NewReader(encoded))
}

func packFile(archive *tar.Writer, name string, size int64, content io.Reader) error {
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: size}); err != nil {
		return err
	}

	_, err := io.Copy(archive, content)

	return err
}

// Save copies an image of at most limit bytes to a file, from which the result reads.
func (e Engine) Save(ctx context.Context, id, file string, limit int64) (v1.Image, error) {
	saved, err := e.Client.ImageSave(ctx, []string{id})
	if err != nil {
		return nil, err
	}
	defer saved.Close()

	archive, err := os.Create(file) //nolint:gosec // the builder names it
	if err != nil {
		return nil, err
	}

	size, err := io.Copy(archive, io.LimitReader(saved, limit+1))
	if err := errors.Join(err, archive.Close()); err != nil {
		return nil, err
	} else if size > limit {
		return nil, fmt.Errorf("the image exceeds the limit of %d bytes", limit)
	}

	return tarball.ImageFromPath(file, nil)
}

// follow reads the engine's report of a long operation to its end, and closes it.
func follow(report io.ReadCloser, each func(*jsonstream.Message)) error {
	defer report.Close()

	for messages := json.NewDecoder(report); ; {
		var message jsonstream.Message

		switch err := messages.Decode(&message); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("the engine's report broke off: %w", err)
		case message.Error != nil && message.Error.Code != 0:
			return &ExitError{Code: message.Error.Code}
		case message.Error != nil:
			return errors.New(strings.TrimSpace(message.Error.Message))
		}

		each(&message)
	}
}
