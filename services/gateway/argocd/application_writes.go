package argocd

import (
	"cmp"
	"fmt"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

var (
	errNoApplication = apierrors.NewBadRequest("the request holds no application")

	applicationPatchTypes = map[string]types.PatchType{"json": types.JSONPatchType, "merge": types.MergePatchType}
)

func createApplication(call *pipeline.Call, request *message.ApplicationCreateRequest) (application, error) {
	if request.Application == nil {
		return nil, errNoApplication
	}

	sent := request.Application.Bytes()
	options := argocd.ApplicationOptions{Overwrite: request.Upsert, SkipValidation: isTurnedOff(request.Validate)}
	key := applicationKey(referenceIn(sent))

	// The handler authorizes too. This keeps what it would refuse off the bus.
	asked := key
	if asked.Name == "" {
		asked.Name = gjson.GetBytes(sent, "metadata.generateName").Str
	}

	project := cmp.Or(gjson.GetBytes(sent, "spec.project").Str, argocd.DefaultProject)
	if err := argocd.MayCreate(call.Reader(), asked, project); err != nil {
		return nil, err
	}

	return showTo(call)(submitSpec(call, options, options.CommandFor(argocd.Upsert, key, sent)))
}

func isTurnedOff(flag *bool) bool { return flag != nil && !*flag }

func updateApplication(call *pipeline.Call, request *message.ApplicationUpdateRequest) (application, error) {
	if request.Application == nil {
		return nil, errNoApplication
	}

	sent := request.Application.Bytes()

	named := referenceIn(sent)
	named.Project = request.Project

	return showTo(call)(editApplication(call, argocd.Update, named, request.Validate, sent))
}

// updateApplicationSpec takes a resourceVersion as a parameter, since a spec has no place for one.
func updateApplicationSpec(
	call *pipeline.Call, request *message.ApplicationUpdateSpecRequest,
) (message.JSON[message.ApplicationSpec], error) {
	if request.Spec == nil {
		return nil, apierrors.NewBadRequest("the request holds no spec")
	}

	sent, err := document.Encode(document.Tree{
		"metadata": document.Tree{"name": request.Name, "resourceVersion": call.QueryParam("resourceVersion")},
		"spec":     request.Spec,
	})
	if err != nil {
		return nil, err
	}

	named := reference{Name: request.Name, AppNamespace: request.AppNamespace, Project: request.Project}

	updated, err := editApplication(call, argocd.UpdateSpec, named, request.Validate, sent)
	if err != nil {
		return nil, err
	}

	return message.JSON[message.ApplicationSpec]{[]byte(updated.Get("spec").Raw)}, nil
}

func editApplication(call *pipeline.Call, action events.Action, named reference, validate *bool, sent []byte) (
	*kinds.Record, error,
) {
	live, err := findApplication(call, argocd.VerbOf[action], named)
	if err != nil {
		return nil, err
	}

	options := argocd.ApplicationOptions{Project: named.Project, SkipValidation: isTurnedOff(validate)}
	if options.Base, err = baseOfEdit(call, live, gjson.GetBytes(sent, "metadata.resourceVersion").Str); err != nil {
		return nil, err
	}

	return submitSpec(call, options, options.CommandFor(action, live.Key, sent))
}

// baseOfEdit returns an application as it was at a version, or nil if the caller cannot have read it so. Whether an edit
// is in conflict depends on old values, and must not give away those from before the caller had access.
func baseOfEdit(call *pipeline.Call, live *kinds.Record, resourceVersion string) (application, error) {
	version, err := versionIn(resourceVersion)

	switch {
	case err != nil || version == 0 || version > call.Position():
		return nil, err
	case version >= live.Position:
		return application{live.JSON}, nil
	}

	at := min(max(version, readableSince(call.Reader(), live)), call.Position())
	then := call.Store.At(call.Request().Context(), call.Snapshot, at)
	then.Overlook(func(*events.ErasedError) bool { return true })

	base := then.Get(live.Key)
	if argocd.Reach(call.Reader(), "get", live.Key, "", base) == nil && base.UID == live.UID && base.Position <= version {
		return application{base.JSON}, nil
	}

	return nil, then.Err()
}

func patchApplication(call *pipeline.Call, request *message.ApplicationPatchRequest) (application, error) {
	live, err := findApplication(call, argocd.VerbOf[argocd.Amend],
		reference{Name: request.Name, AppNamespace: request.AppNamespace, Project: request.Project})
	if err != nil {
		return nil, err
	}

	options := argocd.ApplicationOptions{Project: request.Project}

	command := options.CommandFor(argocd.Amend, live.Key, []byte(request.Patch))
	if command.MediaType, err = PatchMediaType(request.PatchType); err != nil {
		return nil, err
	}

	return showTo(call)(submitSpec(call, options, command))
}

// PatchMediaType returns the media type that a patchType stands for.
func PatchMediaType(patchType string) (string, error) {
	mediaType, supported := applicationPatchTypes[cmp.Or(patchType, "json")]
	if !supported {
		return "", apierrors.NewBadRequest(fmt.Sprintf("Patch type '%.100s' is not supported", patchType))
	}

	return string(mediaType), nil
}

func deleteApplication(call *pipeline.Call, request *message.ApplicationDeleteRequest) (message.JSON[message.Empty], error) {
	named := reference{Name: request.Name, AppNamespace: request.AppNamespace, Project: request.Project}
	options := argocd.ApplicationOptions{Orphan: isTurnedOff(request.Cascade), Propagation: request.PropagationPolicy}

	if key := applicationKey(named); call.HasKey() && events.IsText(key.Namespace+key.Name) && call.Snapshot.Get(key) == nil {
		options.Project = named.Project

		return acknowledge(submitToApplication(call, options.CommandFor(argocd.Remove, key, []byte("{}"))))
	}

	return acknowledge(actOnApplication(call, argocd.Remove, named, &message.Empty{}, with(options)))
}

// syncApplication takes a resourceVersion as a parameter, and then syncs the spec of that version or nothing.
func syncApplication(call *pipeline.Call, request *message.ApplicationSyncRequest) (application, error) {
	named := reference{Name: request.Name, AppNamespace: request.AppNamespace, Project: request.Project}

	return showTo(call)(actOnApplication(call, argocd.Sync, named, request,
		func(live *kinds.Record, payload []byte) (options argocd.ApplicationOptions, err error) {
			if version := call.QueryParam("resourceVersion"); version != "" {
				if options.Base, err = baseOfEdit(call, live, version); options.Base == nil {
					return options, cmp.Or[error](err, argocd.ErrOtherSpec)
				}
			}

			options.Resolved, err = Resolve(call, options.CommandFor(argocd.Sync, live.Key, payload))

			return options, err
		}))
}

func rollBackApplication(record *log.Log) func(*pipeline.Call, *message.ApplicationRollbackRequest) (application, error) {
	return func(call *pipeline.Call, request *message.ApplicationRollbackRequest) (application, error) {
		named := reference{Name: request.Name, AppNamespace: request.AppNamespace, Project: request.Project}

		return showTo(call)(actOnApplication(call, argocd.Rollback, named, request,
			func(live *kinds.Record, _ []byte) (options argocd.ApplicationOptions, err error) {
				options.Recalled, err = pastOf(call, record, live).Recall(call.Request().Context(), request.ID)

				return options, err
			}))
	}
}

func terminateOperation(call *pipeline.Call, named *reference) (message.JSON[message.Empty], error) {
	return acknowledge(actOnApplication(call, argocd.Terminate, *named, &message.Empty{}, with(argocd.ApplicationOptions{})))
}

// preparation works out the options of an action, once the caller is known to be allowed it.
type preparation func(live *kinds.Record, payload []byte) (argocd.ApplicationOptions, error)

func with(options argocd.ApplicationOptions) preparation {
	return func(*kinds.Record, []byte) (argocd.ApplicationOptions, error) { return options, nil }
}

func actOnApplication[Request any](
	call *pipeline.Call, action events.Action, named reference, request *Request, prepare preparation,
) (*kinds.Record, error) {
	live, err := findApplication(call, argocd.VerbOf[action], named)
	if err != nil {
		return nil, err
	}

	payload, err := document.Encode(request)
	if err != nil {
		return nil, err
	}

	options, err := prepare(live, payload)
	if err != nil {
		return nil, err
	}

	options.Project = named.Project

	return submitToApplication(call, options.CommandFor(action, live.Key, payload))
}

func submitSpec(call *pipeline.Call, options argocd.ApplicationOptions, command events.Command) (*kinds.Record, error) {
	if !options.SkipValidation {
		if err := Validate(call, command, nil); err != nil {
			return nil, err
		}
	}

	return submitToApplication(call, command)
}

func submitToApplication(call *pipeline.Call, command events.Command) (*kinds.Record, error) {
	result, err := call.Submit(applications(call), command)
	if err != nil {
		return nil, err
	}

	return result.Records[0], nil
}

// showTo returns what turns the result of a write into the reply to a call.
func showTo(call *pipeline.Call) func(*kinds.Record, error) (application, error) {
	return func(record *kinds.Record, err error) (application, error) {
		if err != nil {
			return nil, err
		}

		return shown(call, record), nil
	}
}

func acknowledge(_ *kinds.Record, err error) (message.JSON[message.Empty], error) {
	return message.JSON[message.Empty]{[]byte("{}")}, err
}
