package job

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	buildv1 "github.com/openshift/api/build/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/decklog/decklog/services/builder/job/bundle"
	"github.com/decklog/decklog/services/builder/job/dockerfile"
	"github.com/decklog/decklog/services/builder/job/engine"
	"github.com/decklog/decklog/services/builder/registry"
)

const maxImages = 128

// work is one run of one Build.
type work struct {
	Config
	Input

	engine   engine.Engine
	platform v1.Platform
	box      engine.Box
	cache    engine.Lease
	dir      string
	log      *buildLog
	store    *bundle.Store
	closers  []func()

	commit *commit           // nil unless the source is in git
	pulled map[string]*image // by the name that was asked for
}

func (w *work) close() {
	for _, closer := range slices.Backward(w.closers) {
		closer()
	}
}

func (w *work) run(ctx context.Context) (Result, error) {
	if err := w.prepare(ctx); err != nil {
		return Result{}, failed(buildv1.StatusReasonGenericBuildFailed, "Preparing the build", err)
	}

	strategy := w.buildDockerfile

	switch w.Build.Spec.Strategy.Type {
	case buildv1.CustomBuildStrategyType:
		return w.runCustom(ctx)
	case buildv1.SourceBuildStrategyType:
		strategy = w.assemble
	default:
	}

	sources, err := w.fetchSources(ctx)
	if err != nil {
		return Result{}, err
	}

	made, err := strategy(ctx, sources)
	if err != nil {
		return Result{}, err
	}

	if err := w.runHook(ctx, made); err != nil {
		return Result{}, failed(buildv1.StatusReasonPostCommitHookFailed, "The postCommit hook", err)
	}

	result, err := w.push(ctx, made)

	return result, failed(buildv1.StatusReasonPushImageToRegistryFailed, "Pushing the image", err)
}

func (w *work) prepare(ctx context.Context) (err error) {
	if err := os.Mkdir(w.dir, 0o700); err != nil {
		return err
	}

	if w.store, err = bundle.NewStore(w.dir, w.Limits.Source); err != nil {
		return err
	}

	w.closers, w.pulled = append(w.closers, func() { _ = w.store.Close() }), map[string]*image{}

	if w.platform, err = w.engine.Platform(ctx); err != nil {
		return fmt.Errorf("the container engine does not answer: %w", err)
	}

	if w.box.Network == "" {
		if w.box.Network, err = w.engine.Network(ctx); err != nil {
			return fmt.Errorf("the container engine has no network for builds, and makes none: %w", err)
		}
	}

	return nil
}

func (w *work) secret(name string) (*corev1.Secret, error) {
	if w.Secrets[name] == nil {
		return nil, fmt.Errorf("there is no Secret %q", name)
	}

	return w.Secrets[name], nil
}

// transfer shows a secret's keys first, and then the build's others.
func (w *work) transfer(login *corev1.LocalObjectReference) (*registry.Transfer, error) {
	var keys registry.Keychain

	if login != nil {
		secret, err := w.secret(login.Name)
		if err != nil {
			return nil, err
		}

		if keys, err = registry.KeysOf(secret); err != nil {
			return nil, err
		}
	}

	transfer := w.Registries.Transfer(slices.Concat(keys, w.Keys), w.Fence)
	w.closers = append(w.closers, transfer.Close)

	return transfer, nil
}

// image is one that is on the engine.
type image struct {
	*registry.Remote

	name string // there
}

// pull always asks the registry, so a build gets only what its own keys open now. The layers are downloaded unless this
// very lease has done so before, or again if force is set.
func (w *work) pull(ctx context.Context, pullSpec string, login *corev1.LocalObjectReference, force bool) (*image, error) {
	if found := w.pulled[pullSpec]; found != nil {
		return found, nil
	} else if len(w.pulled) == maxImages {
		return nil, fmt.Errorf("a build may use at most %d images", maxImages)
	}

	remote, err := w.open(ctx, pullSpec, login)
	if err != nil {
		return nil, err
	}

	found := &image{remote, w.cache.Image(remote.Digest.Hex)}

	held, err := w.engine.Has(ctx, found.name)
	if err == nil && (force || !held) {
		err = w.load(ctx, remote)
	}

	if err != nil {
		return nil, err
	}

	w.pulled[pullSpec] = found

	return found, nil
}

func (w *work) open(ctx context.Context, pullSpec string, login *corev1.LocalObjectReference) (*registry.Remote, error) {
	if pullSpec == dockerfile.Scratch {
		return &registry.Remote{Digest: v1.Hash{Hex: dockerfile.Scratch}, Config: &v1.ConfigFile{
			OS: w.platform.OS, Architecture: w.platform.Architecture, RootFS: v1.RootFS{Type: "layers"},
		}}, nil
	}

	transfer, err := w.transfer(login)
	if err != nil {
		return nil, err
	}

	return transfer.Open(ctx, pullSpec, w.platform)
}

func (w *work) load(ctx context.Context, remote *registry.Remote) error {
	if len(remote.Layers) > 0 {
		w.log.sayf("Pulling %s", remote.PullSpec)
	}

	room := w.Limits.Image

	return w.engine.Load(ctx, w.cache, remote.Digest.Hex, engine.Cargo{
		Config: *remote.Config, Spool: w.dir,
		Layer: func(index int, into io.Writer) error {
			size, err := remote.Download(index, into, room)
			room -= size

			return err
		},
	})
}
