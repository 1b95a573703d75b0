package artifacts

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	buildv1 "github.com/openshift/api/build/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/artifact"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/openshift/build"
	"github.com/decklog/decklog/kinds/openshift/legacy"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

const (
	// uploadTimeout ends an upload well before what it has staged counts as abandoned.
	uploadTimeout = artifact.StagingTime / 2
	// uploadPatience allows for a client that packs the source as it sends it.
	uploadPatience = time.Minute
	pieceBytes     = 1 << 20
)

// instantiateBinary starts a build from the request's body. The body is stored first, so that an upload which
// breaks off starts nothing, and no builder finds half of one.
func (r *request) instantiateBinary() error {
	command, err := r.binaryCommand()
	if err != nil {
		return err
	}

	// What would be refused anyway is refused before the upload.
	rehearsal, err := r.Rehearse(command)
	if err != nil {
		return err
	} else if rehearsal.Outcome.Refusal != nil {
		return rehearsal.Outcome.Err()
	}

	// Once the Build may exist, it must get its source even if the client has gone.
	ctx := context.WithoutCancel(r.Request().Context())

	source, err := r.artifacts.Stage(ctx, ownerOf(r.record))
	if err != nil {
		return err
	}
	defer source.Discard(ctx) //nolint:errcheck // what this leaves is swept up

	if err := r.receive(ctx, source); err != nil {
		return err
	}

	r.SetRequest(r.Request().WithContext(ctx))

	result, err := r.Submit(r.kind, command)
	if err != nil {
		return err
	}

	started := result.Records[0]

	if err := r.assign(ctx, source, ownerOf(started), result.Repeated); err != nil {
		return apierrors.NewServiceUnavailable(fmt.Sprintf("%s was created, but its source was not stored, so cancel it: %s",
			r.describe(started), pipeline.Status(ctx, err).Message))
	}

	if r.IsLegacy() {
		return pipeline.Send(r, http.StatusCreated, document.JSON, legacy.JSON(started.JSON), []byte("\n"))
	}

	return pipeline.Send(r, http.StatusCreated, document.JSON, started.JSON, []byte("\n"))
}

// assign gives a build its source. After a repeat it has one, unless the first request never heard its outcome.
func (r *request) assign(ctx context.Context, source *artifact.Artifact, owner artifact.Owner, repeated bool) error {
	if repeated {
		if _, err := r.artifacts.Find(ctx, owner, build.SourceArtifact); !errors.Is(err, artifact.ErrNotFound) {
			return err
		}
	}

	return source.Assign(ctx, owner, build.SourceArtifact)
}

func (r *request) binaryCommand() (events.Command, error) {
	if r.QueryParams().Has("dryRun") {
		return events.Command{}, errNoDryRun
	}

	revision := func(field string) string { return r.QueryParam("revision." + field) }

	asked := buildv1.BuildRequest{
		ObjectMeta:  metav1.ObjectMeta{Namespace: r.record.Key.Namespace, Name: r.record.Key.Name, UID: types.UID(r.record.UID)},
		Binary:      &buildv1.BinaryBuildSource{AsFile: r.QueryParam("asFile")},
		TriggeredBy: []buildv1.BuildTriggerCause{{Message: "Binary build"}},
	}

	if revision("commit") != "" {
		asked.Revision = &buildv1.SourceRevision{Type: buildv1.BuildSourceGit, Git: &buildv1.GitSourceRevision{
			Commit: revision("commit"), Message: revision("message"),
			Author:    buildv1.SourceControlUser{Name: revision("authorName"), Email: revision("authorEmail")},
			Committer: buildv1.SourceControlUser{Name: revision("committerName"), Email: revision("committerEmail")},
		}}
		build.Abridge(asked.Revision.Git)
	}

	payload, err := document.Encode(asked)
	if err != nil {
		return events.Command{}, apierrors.NewBadRequest("asFile must be UTF-8")
	}

	return events.Command{
		Action: build.InstantiateBinary, Target: r.record.Key, Version: r.kind.Version, Legacy: r.IsLegacy(),
		MediaType: document.JSON, Payload: payload,
	}, nil
}

// receive stores the body a piece at a time.
func (r *request) receive(ctx context.Context, source *artifact.Artifact) error {
	maxBytes := r.Store.Registry().Must(build.Builds).Artifacts[build.SourceArtifact].MaxBytes
	errTooLarge := apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("the source of a build may hold %d bytes", maxBytes))

	if r.Request().ContentLength > maxBytes {
		return errTooLarge
	}

	if err := pipeline.Reserve(r, 2*pieceBytes); err != nil {
		return err
	}

	body, err := pipeline.OpenBody(r, uploadPatience)
	if err != nil {
		return err
	}

	for piece, began := new(bytes.Buffer), time.Now(); ; piece.Reset() {
		size, err := piece.ReadFrom(io.LimitReader(body, pieceBytes))

		switch {
		case err != nil:
			return err
		case size == 0:
			return nil
		case time.Since(began) > uploadTimeout:
			return apierrors.NewBadRequest(fmt.Sprintf("the upload of a source may take %s", uploadTimeout))
		case source.Size+size > maxBytes:
			return errTooLarge
		}

		if err := r.reauthorize(); err != nil {
			return err
		}

		if err := source.Extend(ctx, piece.Bytes()); err != nil {
			return err
		}
	}
}
