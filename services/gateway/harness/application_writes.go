package harness

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/harness"
	argo "github.com/decklog/decklog/services/gateway/argocd"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

var (
	readApplication = messageReader[wholeRequest]()
	readSpec        = messageReader[message.ApplicationUpdateSpecRequest]()
)

// wholeRequest is a create or an update. Neither takes a status or an operation, so those are not read.
type wholeRequest struct {
	Application message.JSON[struct {
		Metadata metav1.ObjectMeta       `json:"metadata" wire:"1"`
		Spec     message.ApplicationSpec `json:"spec"     wire:"2"`
	}] `json:"application,omitzero" wire:"1"`
	// Harness's clients leave out a false, so that is what no value means.
	Upsert   bool `json:"upsert,omitzero"   wire:"2"`
	Validate bool `json:"validate,omitzero" wire:"3"`
}

// applicationWrite is a write that is being put together.
type applicationWrite struct {
	harness.ApplicationRequest

	call      *pipeline.Call
	name      string
	mediaType string
	payload   []byte
}

func newApplicationWrite(call *pipeline.Call, step events.Action) *applicationWrite {
	w := &applicationWrite{call: call, name: call.Segment("name"), mediaType: document.JSON}
	w.Step, w.Beside.Scope, w.Beside.Agent = step, scopeOf(call), call.Segment("agent")

	return w
}

// command authorizes as the handler will, to keep what that would refuse off the bus.
func (w *applicationWrite) command() (command events.Command, err error) {
	agent, err := harness.ApplicationAgent(w.call.Reader(), w.Verb(), w.Beside.Scope, w.Beside.Agent)
	if err != nil {
		return command, err
	}

	if !events.IsText(w.name) {
		return command, apierrors.NewBadRequest("the name is not that of an application")
	}

	command, err = w.CommandFor(agent, w.name, w.payload)
	command.MediaType = w.mediaType

	return command, err
}

func (w *applicationWrite) submit() (*kinds.Record, error) {
	command, err := w.command()
	if err == nil && w.Validate {
		err = argo.Validate(w.call, command,
			func(result *kinds.Record) bool { return harness.BesideOf(result).SkipRepoValidation })
	}

	if err != nil {
		return nil, err
	}

	result, err := w.call.Submit(w.call.Store.Registry().Must(argocd.Applications), command)
	if err != nil {
		return nil, err
	}

	return result.Records[0], nil
}

func (w *applicationWrite) show() error {
	written, err := w.submit()
	if err != nil {
		return err
	}

	return sendApplication(w.call, w.Beside.Scope, render(w.call, written), false)
}

func (w *applicationWrite) acknowledge() error {
	if _, err := w.submit(); err != nil {
		return err
	}

	return send(w.call, message.Empty{})
}

// readWhole takes an application from the body, and what it depends on from the query.
func (w *applicationWrite) readWhole() error {
	request, sent, err := readApplication(w.call)
	if err != nil {
		return err
	} else if request.Application == nil {
		return apierrors.NewBadRequest("the request holds no application")
	}

	w.Upsert, w.Validate, w.payload = request.Upsert, request.Validate, request.Application.Bytes()

	query, beside := w.call.QueryParams(), &w.Beside
	beside.Cluster, beside.Repository = query.Get("clusterIdentifier"), query.Get("repoIdentifier")
	beside.Repositories = slices.DeleteFunc(query["repoIdentifiers"], func(reference string) bool { return reference == "" })

	if beside.SkipRepoValidation, err = flag(w.call, "skipRepoValidation", false); err != nil {
		return err
	}

	beside.Ksonnet, err = harness.KsonnetIn(gjson.GetBytes(sent, "application.spec"))

	return err
}

func createApplication(call *pipeline.Call) error {
	w := newApplicationWrite(call, argocd.Upsert)
	if err := w.readWhole(); err != nil {
		return err
	}

	if w.name = gjson.GetBytes(w.payload, "metadata.name").Str; w.name == "" {
		return apierrors.NewBadRequest("application.metadata.name is required")
	}

	return harness.MissingParent(w.show())
}

func updateApplication(call *pipeline.Call) error {
	w := newApplicationWrite(call, argocd.Update)
	if err := w.readWhole(); err != nil {
		return err
	}

	return w.show()
}

func updateApplicationSpec(call *pipeline.Call) error {
	request, sent, err := readSpec(call)
	if err != nil {
		return err
	} else if request.Spec == nil {
		return apierrors.NewBadRequest("the request holds no spec")
	}

	w := newApplicationWrite(call, argocd.UpdateSpec)
	w.payload = slices.Concat([]byte(`{"spec":`), request.Spec.Bytes(), []byte("}"))
	w.Validate = request.Validate != nil && *request.Validate

	if w.Beside.Ksonnet, err = harness.KsonnetIn(gjson.GetBytes(sent, "spec")); err != nil {
		return err
	}

	written, err := w.submit()
	if err != nil {
		return err
	}

	return pipeline.Send(call, http.StatusOK, document.JSON, []byte(gjson.GetBytes(render(call, written).JSON, "spec").Raw))
}

// patchApplication has its scope in the body. The patch is Argo CD's, so its numbers are numbers.
func patchApplication(call *pipeline.Call) error {
	body, err := readBody[struct {
		harness.Scope

		Request message.ApplicationPatchRequest `json:"request"`
	}](call)
	if err != nil {
		return err
	}

	w := newApplicationWrite(call, argocd.Amend)
	w.Beside.Scope, w.payload = scopeIn(call, body.Scope), []byte(body.Request.Patch)

	if w.mediaType, err = argo.PatchMediaType(body.Request.PatchType); err != nil {
		return err
	}

	return w.show()
}

// deleteApplication cascades unless it is told not to, and then takes no notice of a policy, which Terraform still sends.
func deleteApplication(call *pipeline.Call) error {
	cascade, errCascade := flag(call, "request.cascade", true)
	drop, errDrop := flag(call, "options.removeExistingFinalizers", false)
	force, errForce := flag(call, "options.forceDelete", false)

	if err := cmp.Or(errCascade, errDrop, errForce); err != nil {
		return err
	}

	w := newApplicationWrite(call, argocd.Remove)
	w.Options = argocd.ApplicationOptions{Orphan: force || !cascade, DropFinalizers: force || drop}

	if !w.Options.Orphan {
		w.Options.Propagation = call.QueryParam("request.propagationPolicy")
	}

	return w.acknowledge()
}

// operate serves a sync or a rollback.
func operate[Request any](step events.Action, prepare func(*applicationWrite, *Request) error) func(*pipeline.Call) error {
	read := messageReader[Request]()

	return func(call *pipeline.Call) error {
		request, _, err := read(call)
		if err != nil {
			return err
		}

		w := newApplicationWrite(call, step)
		if w.payload, err = document.Encode(request); err != nil {
			return err
		}

		if err := prepare(w, request); err != nil {
			return err
		}

		return w.show()
	}
}

func terminateOperation(call *pipeline.Call) error {
	return newApplicationWrite(call, argocd.Terminate).acknowledge()
}
