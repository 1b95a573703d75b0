package job

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"

	buildv1 "github.com/openshift/api/build/v1"

	"github.com/decklog/decklog/services/builder/job/bundle"
	"github.com/decklog/decklog/services/builder/job/engine"
)

// sources are a build's files.
type sources struct {
	all     bundle.Folder
	context bundle.Folder // the contextDir within it
}

// fetchSources lays the files of images over those from git or from the upload.
func (w *work) fetchSources(ctx context.Context) (found sources, err error) {
	source := &w.Build.Spec.Source
	found.all = w.store.Folder()

	switch {
	case source.Git != nil:
		err = failed(buildv1.StatusReasonFetchSourceFailed, "Fetching the source", w.fetchGit(ctx, found.all))
	case source.Binary != nil:
		err = failed(buildv1.StatusReasonFetchSourceFailed, "Reading the upload", w.readUpload(found.all))
	}

	if err != nil {
		return found, err
	}

	for _, input := range source.Images {
		if err := w.copyFromImage(ctx, &input, found.all); err != nil {
			return found, failed(buildv1.StatusReasonFetchImageContentFailed, "Copying from an input image", err)
		}
	}

	found.context, err = found.all.Sub(source.ContextDir)

	return found, failed(buildv1.StatusReasonInvalidContextDirectory, "The contextDir", err)
}

func (w *work) readUpload(into bundle.Folder) error {
	name := w.Build.Spec.Source.Binary.AsFile

	switch {
	case w.Binary == nil:
		return errors.New("there is none")
	case name != "":
		w.log.sayf("Receiving the file %q", name)

		return into.Add(name, 0o644, w.Binary)
	default:
		w.log.sayf("Receiving an archive")

		return into.Unpack(".", w.Binary)
	}
}

// copyFromImage also pulls an image that is only there to stand in for another, since it has a pull secret of its own.
func (w *work) copyFromImage(ctx context.Context, input *buildv1.ImageSource, into bundle.Folder) error {
	from, err := w.pull(ctx, input.From.Name, input.PullSecret, false)
	if err != nil || len(input.Paths) == 0 {
		return err
	}

	// It is never started, but the engine wants a command.
	holder, err := w.engine.Create(ctx, w.box, engine.Process{Image: from.name, Command: []string{"none"}})
	if err != nil {
		return err
	}

	for _, copied := range input.Paths {
		w.log.sayf("Copying %q from %s", copied.SourcePath, input.From.Name)

		archive, err := holder.Get(ctx, copied.SourcePath)
		if err == nil {
			err = errors.Join(into.Unpack(copied.DestinationDir, archive), archive.Close())
		}

		if err != nil {
			return fmt.Errorf("%q of %s: %w", copied.SourcePath, input.From.Name, err)
		}
	}

	return nil
}

// injection is the files of a Secret or a ConfigMap that a build has asked for.
type injection struct {
	name, dir string
	files     map[string][]byte
	isSecret  bool
}

func (w *work) injections() (all []injection, err error) {
	for _, wanted := range w.Build.Spec.Source.ConfigMaps {
		found := w.ConfigMaps[wanted.ConfigMap.Name]
		if found == nil {
			return nil, fmt.Errorf("there is no ConfigMap %q", wanted.ConfigMap.Name)
		}

		files := map[string][]byte{}
		for name, text := range found.Data {
			files[name] = []byte(text)
		}

		maps.Copy(files, found.BinaryData)

		all = append(all, injection{wanted.ConfigMap.Name, wanted.DestinationDir, files, false})
	}

	for _, wanted := range w.Build.Spec.Source.Secrets {
		found, err := w.secret(wanted.Secret.Name)
		if err != nil {
			return nil, err
		}

		all = append(all, injection{wanted.Secret.Name, wanted.DestinationDir, found.Data, true})
	}

	return all, nil
}

// mode keeps a Secret's files to their owner, as ssh insists.
func (i *injection) mode() fs.FileMode {
	if i.isSecret {
		return 0o600
	}

	return 0o644
}

func addFiles(into bundle.Folder, dir string, files map[string][]byte, mode fs.FileMode) error {
	for name, content := range files {
		if err := into.Add(path.Join(dir, name), mode, bytes.NewReader(content)); err != nil {
			return err
		}
	}

	return nil
}
