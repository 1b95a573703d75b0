package build

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/distribution/reference"
	buildv1 "github.com/openshift/api/build/v1"
	imagev1 "github.com/openshift/api/image/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/image"
	"github.com/decklog/decklog/kinds/typed"
)

// detailsKind returns Build as a builder puts it to the details subresource.
func detailsKind() *kinds.Kind {
	return &kinds.Kind{
		GroupVersionKind: buildv1.GroupVersion.WithKind("Build"),
		Plural:           "builds",
		Namespaced:       true,
		Schema:           typed.New(typed.Rules[buildv1.Build]{}),
		Actions:          map[events.Action]*kinds.Action{events.Replace: {Verb: "update", Decide: report}},
	}
}

// report takes the status and the revision and nothing else, so it needs no right to the build's strategy. It names
// a resourceVersion like any replace, which is how only one of several builders gets a build.
func report(tx kinds.Transaction, kind *kinds.Kind) error {
	input, err := tx.Input(kind)
	if err != nil {
		return err
	}

	sent, err := typed.Load[buildv1.Build](input)
	if err != nil {
		return err
	}

	record := tx.Get(tx.Command().Target)
	if record == nil {
		return apierrors.NewNotFound(kind.GroupResource(), sent.Name)
	}

	tx.Continue(record)

	stored := typed.Read[buildv1.Build](record)
	digest := ptr.Deref(sent.Status.Output.To, buildv1.BuildStatusOutputTo{}).ImageDigest

	if !hasEnded(stored.Status.Phase) && sent.Status.Phase == buildv1.BuildPhaseComplete && digest != "" {
		if err := recordOutput(tx, tx, stored, &imagev1.Image{ObjectMeta: metav1.ObjectMeta{Name: digest}}); err != nil {
			return err
		}
	}

	return tx.AsSystem(func() error {
		return typed.Put(tx, record.Key, reported, func(build *buildv1.Build) {
			build.ResourceVersion, build.Status = sent.ResourceVersion, sent.Status
			build.Spec.Revision = cmp.Or(sent.Spec.Revision, build.Spec.Revision)
		})
	})
}

// recordOutput moves a build's output tag to the image that it has completed with. In one command with the report,
// no build is Complete without its tag having moved, and what the tag triggers can be traced to the build.
func recordOutput(tx kinds.Transaction, pusher kinds.Reader, build *buildv1.Build, pushed *imagev1.Image) error {
	to, digest := build.Spec.Output.To, pushed.Name
	if to == nil || to.Kind != image.StreamTag {
		return nil
	}

	if err := authorizePush(pusher, build.Namespace, *to); err != nil {
		return err
	}

	stream, _ := image.StreamOf(build.Namespace, *to)
	_, tag, _ := strings.Cut(to.Name, ":")
	repository := image.Repository(tx, stream)

	if repository == "" {
		return apierrors.NewConflict(buildv1.Resource("builds"), build.Name,
			fmt.Errorf("the image stream of its output %s is missing, or has no repository", to.Name))
	}

	pushed.DockerImageReference = repository + "@" + digest

	if _, err := reference.Parse(pushed.DockerImageReference); err != nil {
		return apierrors.NewInvalid(buildv1.GroupVersion.WithKind("Build").GroupKind(), build.Name, field.ErrorList{
			field.Invalid(statusPath.Child("output", "to", "imageDigest"), digest, "must be a digest, such as sha256:…"),
		})
	}

	return tx.AsSystem(func() error { return image.Push(tx, stream, tag, pushed) })
}
