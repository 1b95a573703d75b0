package agents

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/artifact"
	"github.com/decklog/decklog/events/lease"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/link"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/refuse"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// maxDeposits bounds one commit of manifests.
const maxDeposits = 256

var (
	errNotHolder = refuse.With(http.StatusPreconditionFailed, metav1.StatusReasonUnknown,
		"the sender does not hold the lease")
	errManifestsSize = apierrors.NewRequestEntityTooLargeError(
		fmt.Sprintf("the manifests of a sync need a Content-Length, of at most %d bytes", link.MaxManifestBytes))
)

// deposit is manifests that wait to be stored.
type deposit struct {
	exhibit *artifact.Exhibit
	stored  chan error
}

// admitActor returns the control namespace that a call names, if the caller is the agent that acts for it. No command of
// the call is admitted once the lease could be another's.
func (s *Switchboard) admitActor(call *pipeline.Call) (string, error) {
	wanted, err := admit(call)
	if err != nil {
		return "", err
	}

	return wanted.Namespace, s.requireLease(call, wanted)
}

// admitHolder returns the application that a call names, if the caller is the agent that acts for it.
func (s *Switchboard) admitHolder(call *pipeline.Call) (*kinds.Kind, *kinds.Record, error) {
	control, err := s.admitActor(call)
	if err != nil {
		return nil, nil, err
	}

	kind := s.store.Registry().Must(argocd.Applications)

	application := call.Snapshot.Get(call.RoutedKey(kind))
	if application == nil || !argocd.IsServed(call.Snapshot, control, application) {
		return nil, nil, apierrors.NewNotFound(kind.GroupResource(), call.Segment("name"))
	}

	return kind, application, nil
}

// requireLease refuses a call unless its sender holds a lease, and keeps its commands from being admitted after that ends.
func (s *Switchboard) requireLease(call *pipeline.Call, wanted lease.Lease) error {
	held := s.roster.Load().leases[wanted.Namespace]
	if held.Holder != wanted.Holder || time.Until(held.Expires) < link.Term/2 {
		fresh, err := s.readRoster(call.Request().Context())
		if err != nil {
			return err
		}

		if held = fresh.leases[wanted.Namespace]; held.Holder != wanted.Holder {
			return errNotHolder
		}
	}

	call.NotAfter(held.Expires)

	return nil
}

func (s *Switchboard) report(call *pipeline.Call) error {
	kind, application, err := s.admitHolder(call)
	if err != nil {
		return err
	}

	return submitReport(call, kind, argocd.Reported, application.Key)
}

func submitReport(call *pipeline.Call, kind *kinds.Kind, action events.Action, target events.Key) error {
	_, body, err := call.Body()
	if err != nil {
		return err
	}

	result, err := call.Submit(kind, events.Command{Action: action, Target: target, MediaType: document.JSON, Payload: body})
	if err != nil {
		return err
	}

	var receipt link.Receipt
	for _, record := range result.Records {
		receipt.Position = max(receipt.Position, record.Position)
	}

	receipt.Position = cmp.Or(receipt.Position, result.Through)

	return call.JSON(http.StatusOK, receipt)
}

// record keeps the manifests of a sync. They are durable before the report that names them can be sent.
func (s *Switchboard) record(call *pipeline.Call) error {
	kind, application, err := s.admitHolder(call)
	if err != nil {
		return err
	}

	if application.UID != call.QueryParam("uid") {
		return apierrors.NewNotFound(kind.GroupResource(), application.Key.Name)
	}

	manifests, err := readManifests(call)
	if err != nil {
		return err
	}

	ctx := call.Request().Context()
	handed := deposit{artifact.NewExhibit(application.Key, manifests, call.Snapshot.Position), make(chan error, 1)}

	select {
	case s.deposits <- handed:
	case <-ctx.Done():
		return ctx.Err()
	}

	if err := <-handed.stored; err != nil {
		return err
	}

	return call.JSON(http.StatusOK, link.Receipt{Digest: handed.exhibit.Digest})
}

func readManifests(call *pipeline.Call) ([]byte, error) {
	size := call.Request().ContentLength
	if size < 0 || size > link.MaxManifestBytes {
		return nil, errManifestsSize
	}

	if err := pipeline.Reserve(call, int(size)); err != nil {
		return nil, err
	}

	body, err := pipeline.OpenBody(call, pipeline.BodyPatience)
	if err != nil {
		return nil, err
	}

	return io.ReadAll(body)
}

// storeDeposits commits whatever is waiting, with no timer, until ctx ends.
func (s *Switchboard) storeDeposits(ctx context.Context) {
	for {
		var batch []deposit

		select {
		case first := <-s.deposits:
			batch = append(batch, first)
		case <-ctx.Done():
			return
		}

		for more := true; more && len(batch) < maxDeposits; {
			select {
			case next := <-s.deposits:
				batch = append(batch, next)
			default:
				more = false
			}
		}

		s.commit(ctx, batch)
	}
}

func (s *Switchboard) commit(ctx context.Context, batch []deposit) {
	ctx, cancel := context.WithTimeout(ctx, events.Lifetime)
	defer cancel()

	exhibits := make([]*artifact.Exhibit, len(batch))
	for i := range batch {
		exhibits[i] = batch[i].exhibit
	}

	err := s.artifacts.Keep(ctx, exhibits)
	for _, handed := range batch {
		handed.stored <- err
	}
}
