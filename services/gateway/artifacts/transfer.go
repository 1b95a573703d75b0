package artifacts

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events/artifact"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/refuse"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// SizeHeader tells an uploader where to go on from.
const SizeHeader = "Decklog-Artifact-Size"

// transfer serves artifacts/NAME.
func (r *request) transfer() error {
	name := r.Segment("artifact")

	declared, ok := r.kind.Artifact(name)
	if !ok {
		return refuse.NotFoundf("a %s has no artifact %q, only: %s",
			r.kind.Kind, name, strings.Join(slices.Sorted(maps.Keys(r.kind.Artifacts)), ", "))
	}

	if uid := r.QueryParam("uid"); uid != "" && uid != r.record.UID {
		return r.conflict(fmt.Errorf("its uid is %s, so it is not the object that was meant", r.record.UID))
	}

	offset, err := r.number("offset", 0)
	if err != nil {
		return err
	}

	if r.Request().Method != http.MethodPost {
		return r.download(name, offset)
	}

	if declared.ReadOnly {
		return refuse.With(http.StatusMethodNotAllowed, metav1.StatusReasonMethodNotAllowed,
			fmt.Sprintf("the %s of a %s comes with it, and cannot be appended to", name, r.kind.Kind))
	}

	// Without the uid, an uploader that outlived its object would write into the next one of that name.
	if offset == nil || r.QueryParam("uid") == "" {
		return apierrors.NewBadRequest("an upload must give the object's uid, and the offset at which its body begins")
	}

	return r.upload(name, *offset, declared.MaxBytes)
}

func (r *request) upload(name string, offset, maxBytes int64) error {
	if r.QueryParams().Has("dryRun") {
		return errNoDryRun
	}

	_, data, err := r.Body()
	if err != nil {
		return err
	}

	if offset > maxBytes-int64(len(data)) {
		return apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("the %s may hold %d bytes", name, maxBytes))
	}

	// No handler authorizes this write again, and its body may have taken a minute to arrive.
	if err := r.reauthorize(); err != nil {
		return err
	}

	size, err := r.artifacts.Append(r.Request().Context(), ownerOf(r.record), name, offset, data)

	switch {
	case errors.Is(err, artifact.ErrGap), errors.Is(err, artifact.ErrDiffers):
		r.Response().Header().Set(SizeHeader, strconv.FormatInt(size, 10))

		return r.conflict(fmt.Errorf("%w; it holds %d bytes", err, size))
	case errors.Is(err, artifact.ErrTooManyChunks):
		return apierrors.NewRequestEntityTooLargeError(err.Error())
	case err != nil:
		return err
	}

	r.bus.AnnounceAppend(r.record.UID)
	r.Response().Header().Set(SizeHeader, strconv.FormatInt(size, 10))

	return r.JSON(http.StatusOK, map[string]int64{"size": size})
}

func (r *request) reauthorize() error {
	if err := r.MoveTo(r.Store.Current()); err != nil {
		return err
	}

	if err := r.Authorize(r.access); err != nil {
		return err
	}

	now, err := r.current(r.record)
	if err != nil || r.requires == nil {
		return err
	}

	return r.requires(now)
}

func (r *request) download(name string, offset *int64) error {
	ctx := r.Request().Context()

	found, err := r.artifacts.Find(ctx, ownerOf(r.record), name)
	if errors.Is(err, artifact.ErrNotFound) {
		return refuse.NotFoundf("no %s has been uploaded for %s", name, r.describe(r.record))
	} else if err != nil {
		return err
	}

	var from int64
	if offset != nil {
		from = min(*offset, found.Size)
	}

	if err := pipeline.Reserve(r, int(min(found.Size-from, pipeline.StreamBytes))); err != nil {
		return err
	}

	permit := r.Permit(r.access)
	defer permit.Close()

	r.Snapshot = nil // a slow download must not keep an old state alive
	r.Response().Header().Set(SizeHeader, strconv.FormatInt(found.Size, 10))
	r.Response().Header().Set("Content-Length", strconv.FormatInt(found.Size-from, 10))

	if r.begin(kinds.AnyBytes); r.Request().Method == http.MethodHead {
		return nil
	}

	return r.send(ctx, found, from, permit, func(chunk artifact.Chunk) error {
		_, err := r.Response().Write(chunk.Data)

		return err
	})
}

// number returns a whole number from the query, or nil if there is none.
func (r *request) number(name string, least int64) (*int64, error) {
	text := r.QueryParam(name)
	if text == "" {
		return nil, nil //nolint:nilnil // the parameter is optional
	}

	value, err := strconv.ParseInt(text, 10, 64)
	if err != nil || value < least {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("%s must be a whole number of at least %d", name, least))
	}

	return &value, nil
}

func (r *request) conflict(cause error) error {
	return apierrors.NewConflict(r.kind.GroupResource(), r.record.Key.Name, cause)
}
