package render

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/services/agent/source"
)

// build is one rendering of one source.
type build struct {
	*Renderer

	request *Request
	own     *origin
	lenders []*origin

	job        job
	opened     []*source.Files
	submodules []fetched
	timeLeft   time.Duration
}

// result returns what is remembered of the source, or else renders it.
func (b *build) result(ctx context.Context) (*rendering, error) {
	key, err := b.key()
	if err != nil {
		return nil, err
	}

	if known := b.cache.get(key); known != nil && !b.request.Hard {
		for _, used := range known.remotes {
			if _, err := b.request.accessTo(used); err != nil {
				return nil, err
			}
		}

		return known, known.failure
	}

	tool, manifests, err := b.render(ctx)
	if _, lasting := errors.AsType[failure](err); err != nil && !lasting {
		return nil, err
	}

	kept := b.cache.keep(key, newRendering(tool, manifests, slices.Concat(b.job.Fetched, b.submodules), err), b.request.Hard)

	return kept, kept.failure
}

// key covers whatever the result depends on. It is one application's alone, and so leaves out the credentials: to
// rotate those must not change a chart's random values.
func (b *build) key() (cacheKey, error) {
	app := b.request.Application
	inputs := struct {
		Source               *message.Source
		Context, APIVersions []string
	}{b.own.Source, []string{
		string(app.Metadata.UID), app.Metadata.Namespace, app.Metadata.Name, b.request.Instance, app.Spec.Project,
		app.Spec.Destination.Namespace, b.request.KubeVersion, b.own.revision,
	}, slices.Sorted(slices.Values(b.request.APIVersions))}

	for _, lender := range b.lenders {
		inputs.Context = append(inputs.Context, lender.Ref, lender.RepoURL, lender.Chart, lender.revision)
	}

	encoded, err := document.Encode(inputs)

	return sha256.Sum256(encoded), err
}

func (b *build) render(ctx context.Context) (tool string, manifests []byte, err error) {
	defer b.close()

	files, err := b.enter(ctx)
	if err != nil {
		return "", nil, err
	}
	defer files.Close()

	tool, plugin, err := b.chooseTool(ctx, files)

	switch {
	case err != nil:
	case tool == TypeDirectory:
		manifests, err = b.readDirectory(ctx, files)
	case tool == TypePlugin:
		manifests, err = b.generate(ctx, plugin, files)
	default:
		b.job.Tool = tool
		manifests, err = b.delegate(ctx)
	}

	return tool, manifests, err
}

func (b *build) close() {
	for _, files := range b.opened {
		files.Close()
	}
}

// enter returns the source's files, once the job knows its folder and its options.
func (b *build) enter(ctx context.Context) (*tree, error) {
	if err := b.prepare(ctx); err != nil {
		return nil, err
	}

	files, err := openTree(b.job.Root)
	if err != nil {
		return nil, err
	}

	if b.job.Folder, err = files.folder(b.own.folder()); err == nil {
		b.job.Source, err = withOverrides(b.own.Source, files, b.job.Folder, b.request.Instance)
	}

	if err != nil {
		_ = files.Close() // nothing was written

		return nil, err
	}

	return files, nil
}

// prepare fetches the files of the source and of its lenders.
func (b *build) prepare(ctx context.Context) (err error) {
	app := b.request.Application
	b.job = job{
		Limits: b.limits, Environment: b.environment(), Lent: map[string]string{},
		Name: app.Metadata.Name, Namespace: app.Spec.Destination.Namespace,
		KubeVersion: b.request.KubeVersion, APIVersions: b.request.APIVersions,
	}

	for _, lender := range b.lenders {
		if b.job.Lent[lender.Ref], err = b.open(ctx, lender); err != nil {
			return err
		}
	}

	b.job.Root, err = b.open(ctx, b.own)

	return err
}

// open returns a folder that lasts as long as the build.
func (b *build) open(ctx context.Context, from *origin) (string, error) {
	files, err := b.config.Fetcher.OpenWithSubmodules(ctx, from.access, from.Source, from.revision, b.request.Access)
	if err != nil {
		return "", err
	}

	b.opened = append(b.opened, files)

	for _, url := range files.Submodules {
		b.submodules = append(b.submodules, fetched{Remote: remote{URL: url}})
	}

	return files.Dir, nil
}

// delegate has a worker do the job, fetching what it lacks until it lacks nothing. No worker waits for a repository.
func (b *build) delegate(ctx context.Context) ([]byte, error) {
	for {
		answer, err := b.ask(ctx)

		switch {
		case err != nil:
			return nil, err
		case answer.Error != "":
			return nil, failure{errors.New(answer.Error)}
		case len(answer.Lacks) == 0:
			return answer.Manifests, nil
		case len(answer.Lacks)+len(b.job.Fetched) > b.limits.Remotes:
			return nil, failure{fmt.Errorf("a source may use %d remote charts or bases at most", b.limits.Remotes)}
		}

		for _, lacking := range answer.Lacks {
			if err := b.fetch(ctx, lacking); err != nil {
				return nil, err
			}
		}
	}
}

func (b *build) ask(ctx context.Context) (answer *reply, err error) {
	w, err := b.workers.take(ctx)
	if err != nil {
		return nil, err
	}
	defer b.workers.release(w)

	err = b.timed(ctx, func(ctx context.Context) (err error) {
		answer, err = w.ask(ctx, &b.job)

		return err
	})

	return answer, err
}

// timed charges work to the source's time.
func (b *build) timed(ctx context.Context, work func(context.Context) error) error {
	deadline := time.Now().Add(b.timeLeft)

	ctx, cancel := context.WithDeadlineCause(ctx, deadline, b.limits.tooSlow())
	defer cancel()

	err := work(ctx)
	b.timeLeft = time.Until(deadline)

	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}

	return err
}

func (b *build) fetch(ctx context.Context, wanted remote) (err error) {
	from := &origin{Source: &message.Source{RepoURL: wanted.URL, Chart: wanted.Chart, Path: wanted.Path}}
	if options := b.job.Source.Helm; options != nil {
		from.Helm = &message.Helm{PassCredentials: options.PassCredentials}
	}

	if from.access, err = b.request.accessTo(wanted); err != nil {
		return err
	}

	from.revision, err = b.config.Fetcher.Resolve(ctx, from.access, from.Source, wanted.Revision, b.request.NotBefore)
	if err != nil {
		return err
	}

	root, err := b.open(ctx, from)
	if err == nil {
		b.job.Fetched = append(b.job.Fetched, fetched{wanted, root})
	}

	return err
}
