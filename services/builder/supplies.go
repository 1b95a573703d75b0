package builder

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/go-json-experiment/json"
	buildv1 "github.com/openshift/api/build/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/kinds/openshift/build"
	"github.com/decklog/decklog/services/agent/uplink"
	"github.com/decklog/decklog/services/builder/job"
	"github.com/decklog/decklog/services/builder/registry"
)

// An upload becomes its Build's just after that appears, unless the gateway dies in between.
const uploadPatience, uploadPoll = 30 * time.Second, 100 * time.Millisecond

var (
	errNoUpload = &job.Error{
		Reason: buildv1.StatusReasonFetchSourceFailed, Message: "The build is binary, and no source was uploaded for it.",
	}
	errNoLogins = &job.Error{
		Reason:  buildv1.StatusReasonGenericBuildFailed,
		Message: "The builder cannot read its own registry login; its log says why.",
	}
)

// gather asks for all that the build may use.
func (e *errand) gather(ctx context.Context) (job.Input, error) {
	var body []byte

	request := uplink.Request{Method: http.MethodGet, Path: e.path("/supplies"), Read: func(reply io.Reader) (err error) {
		body, err = io.ReadAll(reply)

		return err
	}}
	if err := e.link.Do(ctx, &request); err != nil {
		return job.Input{}, err
	}

	var supplies build.Supplies

	switch {
	case json.Unmarshal(body, &supplies) != nil: // the parser's error might quote a Secret
		return job.Input{}, errors.New("the builder cannot read what the gateway has supplied")
	case supplies.Lack != nil:
		return job.Input{}, &job.Error{Reason: supplies.Lack.Reason, Message: supplies.Lack.Message}
	}

	keys, err := e.keysFor(ctx, &supplies)

	return job.Input{
		Build: supplies.Build, Secrets: supplies.Secrets, ConfigMaps: supplies.ConfigMaps,
		Keys: keys, Fence: registry.Fence{Hosts: supplies.Registry, Open: supplies.Open},
	}, err
}

// keysFor returns the service account's logins, and then the builder's own.
func (e *errand) keysFor(ctx context.Context, supplies *build.Supplies) (keys registry.Keychain, err error) {
	for _, name := range supplies.Logins {
		linked, _ := registry.KeysOf(supplies.Secrets[name]) // one that is malformed must not fail every build of the project
		keys = append(keys, linked...)
	}

	if e.Logins == nil {
		return keys, nil
	}

	own, err := e.Logins()
	if err != nil {
		slog.ErrorContext(ctx, "cannot read the builder's registry login", "error", err)

		return nil, errNoLogins
	}

	return append(keys, own.Within(registry.Fence{Hosts: supplies.Registry, Open: supplies.Open})...), nil
}

// fetchUpload takes a binary build's source in whole, so that the build does not depend on one connection. The file has no
// name, and so goes with the process.
func (e *errand) fetchUpload(ctx context.Context) (io.ReadCloser, error) {
	file, err := os.CreateTemp(e.WorkDir, "upload-")
	if err != nil {
		return nil, fmt.Errorf("make room for the upload: %w", err)
	}

	if err = os.Remove(file.Name()); err == nil {
		err = e.download(ctx, file)
	}

	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}

	if err != nil {
		return nil, errors.Join(err, file.Close())
	}

	return file, nil
}

func (e *errand) download(ctx context.Context, to io.Writer) error {
	var size int64

	request := uplink.Request{Method: http.MethodGet, Path: e.artifactPath(build.SourceArtifact, 0)}
	request.Read = func(reply io.Reader) error {
		copied, err := io.Copy(to, reply)
		size += copied
		request.Path = e.artifactPath(build.SourceArtifact, size)

		if unwritten, ok := errors.AsType[*fs.PathError](err); ok {
			return apierrors.NewInternalError(fmt.Errorf("the builder cannot keep the upload: %w", unwritten.Err))
		}

		return err
	}

	for began := time.Now(); time.Since(began) < uploadPatience; {
		if err := e.link.Do(ctx, &request); !apierrors.IsNotFound(err) {
			return err
		}

		select {
		case <-time.After(uploadPoll):
		case <-ctx.Done():
			return ctx.Err()
		}
	}

	return errNoUpload
}
