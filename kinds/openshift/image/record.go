package image

import (
	"errors"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	imagev1 "github.com/openshift/api/image/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/typed"
)

var errUnanswered = errors.New("the builder's answer does not fit the import")

// finding is what an import has come to for one tag.
type finding struct {
	imagev1.ImageImportStatus

	from            string
	importPolicy    imagev1.TagImportPolicy
	referencePolicy imagev1.TagReferencePolicy
}

func recordImport(tx kinds.Transaction, _ *kinds.Kind) error {
	errand := &Errand{}
	if json.Unmarshal(tx.Command().Payload, errand) != nil || errand.Import.Namespace != tx.Command().Target.Namespace {
		return apierrors.NewBadRequest("the payload is no import into this project")
	}

	if err := errand.screen(tx); err != nil {
		return err
	}

	if errand.Import.Spec.Import {
		if err := errand.record(tx); err != nil {
			return err
		}
	}

	return kinds.AnswerWith(tx, &errand.Import)
}

// screen names each image's tag, and takes back what the importer has no right to, or no longer has.
func (e *Errand) screen(ctx kinds.Context) error {
	spec, status := &e.Import.Spec, &e.Import.Status
	if len(spec.Images) != len(status.Images) || (spec.Repository == nil) != (status.Repository == nil) {
		return apierrors.NewInternalError(errUnanswered)
	}

	for i, wanted := range spec.Images {
		if refusal := refusalOf(ctx, e.Import.Namespace, wanted.From.Name); refusal != nil {
			status.Images[i] = imagev1.ImageImportStatus{Status: *refusal}
		}

		if wanted.To != nil {
			status.Images[i].Tag = wanted.To.Name
		}
	}

	if spec.Repository == nil {
		return nil
	}

	if refusal := refusalOf(ctx, e.Import.Namespace, spec.Repository.From.Name); refusal != nil {
		status.Repository = &imagev1.RepositoryImportStatus{Status: *refusal}
	}

	// oc shows why an image failed, and not why a repository did.
	if outcome := status.Repository.Status; outcome.Status == metav1.StatusFailure {
		ctx.Warn(outcome.Message)
	}

	return nil
}

// record writes the images and the stream. If nothing has changed, it writes nothing.
func (e *Errand) record(tx kinds.Transaction) error {
	if err := e.check(tx); err != nil {
		return err
	}

	stream, stored := emptyStream(e.Stream()), tx.Get(e.Stream())
	if stored != nil {
		stream = typed.Read[imagev1.ImageStream](stored)
	}

	findings := e.findings(stream)
	if stored == nil && len(findings) == 0 {
		return nil
	}

	// A tag that gets a source of its own follows no other from now on.
	for _, found := range findings {
		found.state(stream)
	}

	seen, trackers := map[string]bool{}, trackersOf(stream)

	for _, found := range findings {
		if found.Image != nil && !seen[found.Image.Name] {
			seen[found.Image.Name] = true

			if err := keepImported(tx, stream.Namespace, found.Image); err != nil {
				return err
			}
		}

		found.apply(stream, trackers, tx.Now())
	}

	e.noteRepository(stream, tx.Now())

	if err := e.store(tx, stream, stored); err != nil {
		return err
	}

	written := tx.Get(e.Stream())
	if e.Import.Status.Import = typed.Read[imagev1.ImageStream](written); written.Position == 0 {
		e.Import.Status.Import.ResourceVersion = "" // the log has yet to give it one
	}

	return nil
}

func (e *Errand) store(tx kinds.Transaction, stream *imagev1.ImageStream, stored *kinds.Record) error {
	kind := tx.Registry().Must(Streams)
	if stored == nil {
		return tx.Create(kind, typed.Object(stream))
	}

	old, err := kind.Decode(stored)
	if err != nil {
		return err
	}

	if e.Background {
		return tx.Amend(kind, typed.Object(stream), old, Imported)
	}

	return tx.Update(kind, typed.Object(stream), old, Imported)
}

// findings returns those that are to be written, one to a tag.
func (e *Errand) findings(stream *imagev1.ImageStream) (findings []finding) {
	spec, status, named := &e.Import.Spec, &e.Import.Status, map[string]bool{}

	for i, wanted := range spec.Images {
		found := finding{status.Images[i], wanted.From.Name, wanted.ImportPolicy, wanted.ReferencePolicy}

		// A source that has failed does not take the place of another.
		if named[found.Tag] = true; found.Tag != "" && (found.Image != nil || found.fits(stream)) {
			findings = append(findings, found)
		}
	}

	if wanted := spec.Repository; wanted != nil && (!e.Background || wanted.From.Name == stream.Spec.DockerImageRepository) {
		for _, outcome := range status.Repository.Images {
			found := finding{outcome, wanted.From.Name + ":" + outcome.Tag, wanted.ImportPolicy, wanted.ReferencePolicy}
			if !named[found.Tag] && found.fits(stream) {
				findings = append(findings, found)
			}
		}
	}

	return slices.DeleteFunc(findings, func(found finding) bool {
		return e.Background && e.Basis[found.Tag] != standing(stream, found.Tag)
	})
}

// fits reports whether the tag has no source, or this one.
func (f *finding) fits(stream *imagev1.ImageStream) bool {
	tag := specTag(stream, f.Tag)

	return tag == nil || tag.From == nil || isFrom(tag, f.from)
}

func isFrom(tag *imagev1.TagReference, pullSpec string) bool {
	return isFromRegistry(tag) && tag.From.Name == pullSpec
}

// state makes the tag's spec say what was imported.
func (f *finding) state(stream *imagev1.ImageStream) {
	if specTag(stream, f.Tag) == nil {
		stream.Spec.Tags = append(stream.Spec.Tags, imagev1.TagReference{Name: f.Tag, ReferencePolicy: f.referencePolicy})
	}

	tag := specTag(stream, f.Tag)

	// These are the changes for which [retag] will stamp the tag with that generation.
	if !isFrom(tag, f.from) {
		tag.From, tag.Generation = &corev1.ObjectReference{Kind: DockerImage, Name: f.from}, new(stream.Generation+1)
	} else if asksDifferently(tag.ImportPolicy, f.importPolicy) {
		tag.Generation = new(stream.Generation + 1)
	}

	// oc asks for Source unless it is told otherwise, which must not undo an earlier Local.
	if tag.ImportPolicy = f.importPolicy; f.referencePolicy.Type == imagev1.LocalTagReferencePolicy {
		tag.ReferencePolicy = f.referencePolicy
	}
}

// apply makes the tag's status say how that went.
func (f *finding) apply(stream *imagev1.ImageStream, trackers map[string][]string, now time.Time) {
	tag := specTag(stream, f.Tag)

	if f.Image == nil {
		fail(stream, f.Tag, imagev1.TagEventCondition{
			Type: imagev1.ImportSuccess, Status: corev1.ConditionFalse, LastTransitionTime: metav1.NewTime(now),
			Reason: string(f.Status.Reason), Message: f.Status.Message, Generation: generationOf(tag),
		})

		return
	}

	point(stream, f.Tag, imagev1.TagEvent{
		Created: metav1.NewTime(now), Generation: generationOf(tag),
		DockerImageReference: f.Image.DockerImageReference, Image: f.Image.Name,
	}, trackers)
}

// fail gives a tag a condition, unless it has that one already. The tag goes on pointing where it did.
func fail(stream *imagev1.ImageStream, tag string, condition imagev1.TagEventCondition) {
	if statusTag(stream, tag) == nil {
		stream.Status.Tags = append(stream.Status.Tags, imagev1.NamedTagEventList{Tag: tag})
	}

	history := statusTag(stream, tag)

	if !slices.ContainsFunc(history.Conditions, func(known imagev1.TagEventCondition) bool {
		return known.Message == condition.Message && known.Generation == condition.Generation
	}) {
		history.Conditions = []imagev1.TagEventCondition{condition}
	}
}

// noteRepository records when the stream's own repository was first imported, or why it has not been.
func (e *Errand) noteRepository(stream *imagev1.ImageStream, now time.Time) {
	wanted := e.Import.Spec.Repository
	if wanted == nil || wanted.From.Name != stream.Spec.DockerImageRepository || repositoryProgress(stream) == imported {
		return
	}

	note := now.Format(time.RFC3339)
	if outcome := e.Import.Status.Repository.Status; outcome.Status == metav1.StatusFailure {
		note = outcome.Message
	}

	metav1.SetMetaDataAnnotation(&stream.ObjectMeta, imagev1.DockerImageRepositoryCheckAnnotation, note)
}
