package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"strconv"
	"strings"

	buildv1 "github.com/openshift/api/build/v1"
	"k8s.io/utils/ptr"

	"github.com/decklog/decklog/services/builder/job/bundle"
	"github.com/decklog/decklog/services/builder/job/engine"
)

// assembly is a build by the Source strategy.
type assembly struct {
	*work

	builder *image
	source  bundle.Folder
	user    string
	uid     int
	env     []string
	// upload has src, scripts and artifacts, and goes to destination in the container.
	upload      bundle.Folder
	destination string
}

// assemble is the Source strategy.
func (w *work) assemble(ctx context.Context, from sources) (*product, error) {
	strategy := w.Build.Spec.Strategy.SourceStrategy

	env, err := w.resolveEnv(strategy.Env)
	if err != nil {
		return nil, err
	}

	builder, err := w.pull(ctx, strategy.From.Name, strategy.PullSecret, strategy.ForcePull)
	if err != nil {
		return nil, failed(buildv1.StatusReasonPullBuilderImageFailed, "Pulling the builder image", err)
	}

	a := &assembly{work: w, builder: builder, source: from.context, env: env, upload: w.store.Folder()}
	a.destination = path.Join("/", cmp.Or(a.label("destination"), "/tmp"))
	a.user = cmp.Or(a.label("assemble-user"), builder.Config.Config.User)

	if a.uid, err = unprivileged(a.user); err != nil {
		return nil, failed(buildv1.StatusReasonGenericBuildFailed, "The builder image", err)
	}

	id, err := a.run(ctx)

	return &product{id: id, builder: builder.PullSpec}, failed(buildv1.StatusReasonGenericBuildFailed, "Assembling", err)
}

// label reads one of the builder image's instructions to source-to-image, under its name or its older one.
func (a *assembly) label(name string) string {
	labels := a.builder.Config.Config.Labels

	return cmp.Or(labels["io.openshift.s2i."+name], labels["io.s2i."+name])
}

// unprivileged insists on a number, since the image decides what a name stands for.
func unprivileged(user string) (int, error) {
	digits, _, _ := strings.Cut(user, ":")

	uid, err := strconv.ParseUint(digits, 10, 31)
	if err != nil || uid == 0 {
		return 0, fmt.Errorf("its user is %q, and assemble must run as a number other than 0: "+
			"set USER, or the label io.openshift.s2i.assemble-user", cmp.Or(user, "root"))
	}

	return int(uid), nil
}

func (a *assembly) run(ctx context.Context) (string, error) {
	assemble, assembleErr := a.script(ctx, "assemble")
	run, runErr := a.script(ctx, "run")

	if err := cmp.Or(assembleErr, runErr, a.readEnvironment()); err != nil {
		return "", err
	}

	if ptr.Deref(a.Build.Spec.Strategy.SourceStrategy.Incremental, false) {
		if err := a.restoreArtifacts(ctx); err != nil {
			a.log.sayf("Building without the artifacts of an earlier image: %v", err)
		}
	}

	injected, emptied, err := a.injectedFiles()
	if err := cmp.Or(err, a.source.Ignore(".s2iignore"), a.upload.Graft("src", a.source)); err != nil {
		return "", err
	}

	container, err := a.create(ctx, a.builder, assemble)
	if err != nil {
		return "", err
	}

	if err := a.inject(ctx, container, injected); err != nil {
		return "", err
	}

	a.log.sayf("Running %s as user %s", assemble, a.user)

	if err := container.Run(ctx, a.log, a.log); err != nil {
		return "", fmt.Errorf("%s: %w", assemble, err)
	}

	if err := a.inject(ctx, container, emptied); err != nil {
		return "", fmt.Errorf("emptying the files of Secrets: %w", err)
	}

	return container.Commit(ctx, a.builder.Config.Config.User, []string{run})
}

// create makes a container that has the upload, and will run a script.
func (a *assembly) create(ctx context.Context, from *image, script string) (*engine.Container, error) {
	container, err := a.engine.Create(ctx, a.box, engine.Process{
		Image: from.name, Args: []string{script}, User: a.user, Env: overlay(a.env, a.provenance()),
	})
	if err != nil {
		return nil, err
	}

	return container, container.Put(ctx, bundle.Archive(bundle.Placement{Folder: a.upload, At: a.destination, Owner: a.uid}))
}

func (a *assembly) inject(ctx context.Context, container *engine.Container, files bundle.Folder) error {
	if len(a.Build.Spec.Source.Secrets)+len(a.Build.Spec.Source.ConfigMaps) == 0 {
		return nil
	}

	return container.Put(ctx, bundle.Archive(bundle.Placement{Folder: files, Owner: a.uid, FilesOnly: true}))
}

// script returns a script's path in the container. The first place that has it wins: the strategy's URL, the source,
// and the image's URL.
func (a *assembly) script(ctx context.Context, name string) (string, error) {
	if url := a.Build.Spec.Strategy.SourceStrategy.Scripts; url != "" {
		if found, err := a.scriptAt(ctx, url, name); !errors.Is(err, errNotThere) {
			return found, err
		}
	}

	if text, err := a.source.ReadText(".s2i/bin/" + name); err == nil {
		return path.Join(a.destination, "scripts", name), a.upload.Add("scripts/"+name, 0o755, strings.NewReader(runnable(text)))
	} else if !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}

	url := a.label("scripts-url")

	for _, pair := range a.builder.Config.Config.Env {
		if older, found := strings.CutPrefix(pair, "STI_SCRIPTS_URL="); found {
			url = cmp.Or(url, older)
		}
	}

	if url == "" {
		return "", fmt.Errorf("there is no %s script: the source has no .s2i/bin/%[1]s, "+
			"and the builder image no label io.openshift.s2i.scripts-url", name)
	}

	return a.scriptAt(ctx, url, name)
}

// runnable gives Unix line ends to a script that could not even start without: the kernel would look for "sh\r".
func runnable(script string) string {
	if first, _, _ := strings.Cut(script, "\n"); strings.HasPrefix(first, "#!") && strings.HasSuffix(first, "\r") {
		return strings.ReplaceAll(script, "\r\n", "\n")
	}

	return script
}

func (a *assembly) scriptAt(ctx context.Context, url, name string) (string, error) {
	switch scheme, rest, _ := strings.Cut(url, "://"); scheme {
	case "image":
		return path.Join("/", rest, name), nil
	case "http", "https":
		err := a.download(ctx, strings.TrimSuffix(url, "/")+"/"+name, a.upload, "scripts/"+name, 0o755)

		return path.Join(a.destination, "scripts", name), err
	default:
		return "", errors.New("the URL of the scripts must begin with image://, http:// or https://")
	}
}

// readEnvironment puts the source's variables beneath the Build's.
func (a *assembly) readEnvironment() error {
	text, err := a.source.ReadText(".s2i/environment")
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}

	var pairs []string

	for line := range strings.Lines(text) {
		name, value, found := strings.Cut(line, "=")
		if name = strings.TrimSpace(name); found && name != "" && name[0] != '#' && !strings.HasPrefix(name, "//") {
			pairs = append(pairs, name+"="+strings.TrimSpace(value))
		}
	}

	a.env = overlay(pairs, a.env)

	return err
}

// injectedFiles returns the files of Secrets and ConfigMaps from the container's root, and the Secrets' again as empty
// ones, which replace them before the image is made.
func (a *assembly) injectedFiles() (injected, emptied bundle.Folder, err error) {
	injected, emptied = a.store.Folder(), a.store.Folder()
	injections, err := a.injections()

	for _, files := range injections {
		dir := files.dir
		if !path.IsAbs(dir) {
			dir = path.Join("/", a.builder.Config.Config.WorkingDir, dir)
		}

		dir = "." + path.Clean(dir)
		err = cmp.Or(err, addFiles(injected, dir, files.files, files.mode()))

		if files.isSecret {
			blanks := maps.Clone(files.files)
			for name := range blanks {
				blanks[name] = nil
			}

			err = cmp.Or(err, addFiles(emptied, dir, blanks, files.mode()))
		}
	}

	return injected, emptied, err
}

// restoreArtifacts adds to the upload the archive that save-artifacts prints in the image which the output has now.
func (a *assembly) restoreArtifacts(ctx context.Context) error {
	output := a.Build.Status.OutputDockerImageReference
	if output == "" {
		return errors.New("the build has no output")
	}

	script, err := a.script(ctx, "save-artifacts")
	if err != nil {
		return err
	}

	earlier, err := a.pull(ctx, output, a.Build.Spec.Output.PushSecret, false)
	if err != nil {
		return err
	}

	container, err := a.create(ctx, earlier, script)
	if err != nil {
		return err
	}

	artifacts, unpacked := a.store.Folder(), make(chan error)
	reader, writer := io.Pipe()

	go func() {
		err := artifacts.Unpack(".", reader)
		if err == nil {
			_, err = io.Copy(io.Discard, reader) // tar pads its end
		}

		reader.CloseWithError(err)

		unpacked <- err
	}()

	err = container.Run(ctx, writer, a.log)
	writer.Close()

	if err := cmp.Or(err, <-unpacked); err != nil {
		return fmt.Errorf("%s: %w", script, err)
	}

	a.log.sayf("Restoring the artifacts of %s", earlier.PullSpec)

	return a.upload.Graft("artifacts", artifacts)
}
