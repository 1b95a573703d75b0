package image

import (
	"errors"
	"slices"

	imagev1 "github.com/openshift/api/image/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/typed"
)

// An import takes three steps, since no rule contacts a registry:
//
//	create   checks the request, and answers with an [Errand]; it writes nothing
//	         the gateway sends the errand's [Lookup] to a builder, and puts the answer in the errand
//	record   writes what the errand now says, in the caller's name
//
// No route leads to the last but through the other two, so what it records is never a client's word.

// Imports is the resource of ImageStreamImport.
const Imports = "imagestreamimports.image.openshift.io"

// RecordImport is the action whose payload is an answered [Errand].
const RecordImport events.Action = "record"

// maxImportImages keeps an import within the events of one command.
const maxImportImages = 200

// Errand is an import on its way.
type Errand struct {
	// Import names the stream, and its uid unless it is to be created. The status is the builder's answer.
	Import imagev1.ImageStreamImport `json:"import"`
	// Generation, if set, is the one that the stream must still have.
	Generation int64 `json:"generation,omitzero"`
	// Background means that nobody asked for the import. Basis then has the [standing] of the tags when it began, and one
	// that has changed since is left alone.
	Background bool              `json:"background,omitzero"`
	Basis      map[string]string `json:"basis,omitzero"`
}

// Stream returns the key of the stream that is imported into.
func (e *Errand) Stream() events.Key {
	return events.Key{Resource: Streams, Namespace: e.Import.Namespace, Name: e.Import.Name}
}

// Command returns the one that records an answered errand.
func (e *Errand) Command() (events.Command, error) {
	payload, err := document.Encode(e)

	return events.Command{
		Action: RecordImport, Target: events.Key{Resource: Imports, Namespace: e.Import.Namespace},
		Version: imagev1.GroupVersion.Version, MediaType: document.JSON, Payload: payload,
	}, err
}

func importKind() *kinds.Kind {
	return &kinds.Kind{
		GroupVersionKind: imagev1.GroupVersion.WithKind("ImageStreamImport"),
		Plural:           "imagestreamimports",
		Namespaced:       true,
		Schema:           typed.New(typed.Rules[imagev1.ImageStreamImport]{Default: defaultImport}),
		Unstored:         true,
		Actions: map[events.Action]*kinds.Action{
			events.Create: {Verb: "create", ReadOnly: true, Decide: planImport},
			RecordImport:  {Verb: "create", Decide: recordImport},
		},
	}
}

func defaultImport(request *imagev1.ImageStreamImport) {
	for i := range request.Spec.Images {
		wanted := &request.Spec.Images[i]
		defaultPolicies(&wanted.ImportPolicy, &wanted.ReferencePolicy)

		if tag := tagIn(wanted.From.Name); wanted.To == nil && tag != "" {
			wanted.To = &corev1.LocalObjectReference{Name: tag}
		}
	}

	if wanted := request.Spec.Repository; wanted != nil {
		defaultPolicies(&wanted.ImportPolicy, &wanted.ReferencePolicy)
	}
}

func planImport(tx kinds.Transaction, kind *kinds.Kind) error {
	input, err := tx.Input(kind)
	if err != nil {
		return err
	}

	request, err := typed.Load[imagev1.ImageStreamImport](input)
	if err != nil {
		return err
	}

	if problems := validateImport(request); len(problems) > 0 {
		return apierrors.NewInvalid(kind.GroupKind(), request.Name, problems)
	}

	request.Status, request.ManagedFields = imagev1.ImageStreamImportStatus{}, nil
	request.SetGroupVersionKind(kind.GroupVersionKind)
	errand := &Errand{Import: *request}

	if err := errand.pin(tx); err != nil {
		return err
	}

	return kinds.AnswerWith(tx, errand)
}

// pin checks the version that a request names, and has the generation stand for it from here on. A push or another
// import that comes while the registry is asked is then no conflict.
func (e *Errand) pin(view kinds.View) error {
	if project := e.Import.Namespace; view.Get(events.Key{Resource: "namespaces", Name: project}) == nil {
		return apierrors.NewNotFound(corev1.Resource("namespaces"), project)
	}

	switch stream := readStream(view, e.Stream()); {
	case e.Import.ResourceVersion == "":
	case stream == nil:
		return errNoStream(e.Import.Name)
	case stream.ResourceVersion != e.Import.ResourceVersion:
		return errStreamChanged(e.Import.Name)
	default:
		typed.Fill(&e.Import.UID, stream.UID)
		e.Generation = stream.Generation
	}

	return e.check(view)
}

// check returns an error unless the stream is still the one that was meant.
func (e *Errand) check(view kinds.View) error {
	switch stream := readStream(view, e.Stream()); {
	case e.Import.UID == "":
		return nil
	case stream == nil || stream.UID != e.Import.UID:
		return errNoStream(e.Import.Name)
	case e.Generation != 0 && stream.Generation != e.Generation:
		return errStreamChanged(e.Import.Name)
	default:
		return nil
	}
}

func errNoStream(name string) error {
	return apierrors.NewNotFound(imagev1.Resource("imagestreams"), name)
}

func errStreamChanged(name string) error {
	return apierrors.NewConflict(imagev1.Resource("imagestreams"), name,
		errors.New("the stream has been modified; please try the import again"))
}

func validateImport(request *imagev1.ImageStreamImport) field.ErrorList {
	spec, path, tags := &request.Spec, field.NewPath("spec"), typed.Seen[string]{}

	if len(spec.Images) > maxImportImages {
		return field.ErrorList{field.TooMany(path.Child("images"), len(spec.Images), maxImportImages)}
	}

	return slices.Concat(
		typed.Required(field.NewPath("metadata", "name"), request.Name, isStreamName),
		typed.If(len(spec.Images) == 0 && spec.Repository == nil,
			field.Required(path.Child("images"), "name at least one image, or a repository")),
		typed.Each(path.Child("images"), spec.Images, func(path *field.Path, wanted *imagev1.ImageImportSpec) field.ErrorList {
			return slices.Concat(
				validateSource(path.Child("from"), wanted.From, isPullSpec),
				validatePolicies(path, wanted.ImportPolicy, wanted.ReferencePolicy),
				typed.IfSet(path.Child("to"), wanted.To, func(path *field.Path, to *corev1.LocalObjectReference) field.ErrorList {
					return append(typed.Required(path.Child("name"), to.Name, isTag),
						typed.If(spec.Import && tags.Unique(path, to.Name) != nil, field.Duplicate(path.Child("name"), to.Name))...)
				}),
			)
		}),
		typed.IfSet(path.Child("repository"), spec.Repository,
			func(path *field.Path, wanted *imagev1.RepositoryImportSpec) field.ErrorList {
				return append(validateSource(path.Child("from"), wanted.From, isRepository),
					validatePolicies(path, wanted.ImportPolicy, wanted.ReferencePolicy)...)
			}),
	)
}

func validateSource(path *field.Path, from corev1.ObjectReference, isName func(string) []string) field.ErrorList {
	return slices.Concat(typed.Required(path.Child("kind"), from.Kind), typed.OneOf(path.Child("kind"), from.Kind, DockerImage),
		typed.Required(path.Child("name"), from.Name, isName))
}
