// Package render turns an application's sources into manifests, as Argo CD's repository server does.
//
// Whoever can commit to a repository decides what is evaluated here. Plain manifests are read in the agent, by parsers
// with limits. Helm, Kustomize and Jsonnet are programs that Go cannot interrupt, so they run in a [worker], which can
// be killed. A worker sees files only through a [tree] and has no credentials: when it lacks a chart or a base it says
// so, and is asked again once the agent has fetched that.
package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/manifest"
	"github.com/decklog/decklog/services/agent/source"
)

// The tools, as an application's status names them.
const (
	TypeDirectory = "Directory"
	TypeHelm      = "Helm"
	TypeKustomize = "Kustomize"
	TypePlugin    = "Plugin"
)

// limits are what one source may cost. Sizes are in bytes.
type limits struct {
	Time    time.Duration // of work, without waiting for a worker or a repository
	Memory  int64         // of a worker, or of a plugin's process
	Output  int           // the manifests, as text and as JSON
	Objects int
	Remotes int // chart dependencies or remote bases
}

var defaultLimits = limits{Time: 90 * time.Second, Memory: 1 << 30, Output: 32 << 20, Objects: 20_000, Remotes: 100}

// A failure is the fault of a source's files or options, so the same render would meet it again.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

func (l limits) tooSlow() error {
	return failure{fmt.Errorf("rendering took longer than the limit of %s", l.Time)}
}

func (l limits) tooLarge() error {
	return failure{fmt.Errorf("the manifests exceed the limit of %d MiB", l.Output>>20)}
}

// Config is what a Renderer works with.
type Config struct {
	Fetcher *source.Fetcher
	Plugins []Plugin
	// Worker is the command line of a process that runs [Work].
	Worker []string
}

// Renderer renders sources and remembers the results. It is safe for concurrent use.
type Renderer struct {
	config  Config
	limits  limits
	cache   *cache
	workers *pool
	// pluginSlots bounds how many plugins run at once.
	pluginSlots chan struct{}
}

// New returns a Renderer. It starts no process until a source needs one.
func New(config Config) *Renderer {
	return &Renderer{
		config: config, limits: defaultLimits, cache: newCache(cacheBytes), workers: newPool(config.Worker),
		pluginSlots: make(chan struct{}, poolSize()),
	}
}

// Close ends the workers, and waits for them.
func (r *Renderer) Close() { r.workers.close() }

// Request says what to render, and for whom.
type Request struct {
	Application *message.Application
	// Instance is the name that the application is tracked by.
	Instance string
	// Sources are the spec's, or an operation's.
	Sources []message.Source
	// Revisions are as named, one for each source. None, or "", means its targetRevision.
	Revisions []string
	// Access is asked about every URL that the result comes from, and refuses what the project does not permit.
	Access      func(url string) (source.Access, error)
	KubeVersion string
	APIVersions []string
	// NotBefore is how old a repository's list of revisions may be.
	NotBefore time.Time
	// Hard renders again what is remembered.
	Hard bool
}

// Result is the caller's own copy of what was rendered.
type Result struct {
	// Objects are in order, with Lists flattened, and with neither tracking nor a namespace added.
	Objects []*manifest.Object
	// Revisions has each source's commit, chart version or digest.
	Revisions []string
	// Types has each source's tool, which is "" for one that only lends its files to others.
	Types []string
}

// Render returns the manifests of all the sources, or of none.
func (r *Renderer) Render(ctx context.Context, request *Request) (*Result, error) {
	if err := checkSources(request.Sources); err != nil {
		return nil, err
	}

	origins := make([]*origin, len(request.Sources))
	result := &Result{Revisions: make([]string, len(origins)), Types: make([]string, len(origins))}

	for i := range origins {
		var err error
		if origins[i], err = r.resolve(ctx, request, i); err != nil {
			return nil, request.blame(i, err)
		}

		result.Revisions[i] = origins[i].revision
	}

	for i, own := range origins {
		if len(origins) > 1 && own.onlyLends() {
			continue
		}

		b := &build{Renderer: r, request: request, own: own, lenders: own.lendersAmong(origins), timeLeft: r.limits.Time}

		rendered, err := b.result(ctx)
		if err != nil {
			return nil, request.blame(i, err)
		}

		objects, err := rendered.objects()
		if err != nil {
			return nil, request.blame(i, err)
		}

		result.Objects, result.Types[i] = append(result.Objects, objects...), rendered.tool
	}

	return result, nil
}

var refName = regexp.MustCompile(`^[\w-]+$`)

func checkSources(sources []message.Source) error {
	if len(sources) == 0 {
		return errors.New("the application has no source")
	}

	seen := map[string]bool{}

	for i := range sources {
		switch ref := sources[i].Ref; {
		case ref == "":
		case !refName.MatchString(ref):
			return fmt.Errorf("the ref %q may have only letters, digits, '_' and '-'", ref)
		case seen[ref]:
			return fmt.Errorf("more than one source has the ref %q", ref)
		default:
			seen[ref] = true
		}
	}

	return nil
}

func (r *Renderer) resolve(ctx context.Context, request *Request, i int) (*origin, error) {
	own := &origin{Source: &request.Sources[i]}

	var err error
	if own.access, err = request.Access(own.RepoURL); err != nil {
		return nil, err
	}

	named := own.TargetRevision
	if i < len(request.Revisions) {
		named = cmp.Or(request.Revisions[i], named)
	}

	own.revision, err = r.config.Fetcher.Resolve(ctx, own.access, own.Source, named, request.NotBefore)

	return own, err
}

// blame says which source an error is about, if there are several.
func (r *Request) blame(i int, err error) error {
	if len(r.Sources) == 1 {
		return err
	}

	return fmt.Errorf("source %d of %d: %w", i+1, len(r.Sources), err)
}
