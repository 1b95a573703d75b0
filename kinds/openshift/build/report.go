package build

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	buildv1 "github.com/openshift/api/build/v1"
	imagev1 "github.com/openshift/api/image/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/typed"
)

const (
	// Reported is a builder's account of a build. Its payload is a [Report].
	Reported events.Action = "report"
	// Abandoned ends a build that its builder no longer works on. Its payload is that builder's id.
	Abandoned events.Action = "abandon"
)

// The reasons for which a build fails that OpenShift has no name for.
const (
	ReasonBuilderLost      buildv1.StatusReason = "BuilderLost"
	ReasonBuilderStopped   buildv1.StatusReason = "BuilderStopped"
	ReasonDeadlineExceeded buildv1.StatusReason = "DeadlineExceeded"
	ReasonMissingInput     buildv1.StatusReason = "MissingInput"
)

// Report says how far a builder has got. The phase Pending claims the build. A repeat changes nothing.
type Report struct {
	// Builder is the sender's id.
	Builder string             `json:"builder"`
	UID     string             `json:"uid"`
	Phase   buildv1.BuildPhase `json:"phase"`

	Reason     buildv1.StatusReason    `json:"reason,omitzero"`
	Message    string                  `json:"message,omitzero"`
	LogSnippet string                  `json:"logSnippet,omitzero"`
	Revision   *buildv1.SourceRevision `json:"revision,omitzero"`
	// Image is what a Complete build has pushed, named by its digest.
	Image *imagev1.Image `json:"image,omitzero"`
}

var (
	errNotOffered = errors.New("it is not waiting for a builder")
	errNotHeld    = errors.New("this builder does not hold it")
)

// takeReport needs no resourceVersion: what others may write to a build meanwhile is kept, or ends the builder's hold.
func takeReport(tx kinds.Transaction, kind *kinds.Kind) error {
	if err := AuthorizeBuilder(tx); err != nil {
		return err
	}

	var sent Report
	if json.Unmarshal(tx.Command().Payload, &sent) != nil || sent.Builder == "" {
		return apierrors.NewBadRequest("the report cannot be read")
	}

	record := tx.Get(tx.Command().Target)
	if record == nil || record.UID != sent.UID {
		return apierrors.NewNotFound(kind.GroupResource(), tx.Command().Target.Name)
	}

	build := typed.Read[buildv1.Build](record)

	if hasEnded(sent.Phase) && sent.Phase == build.Status.Phase && sent.Reason == build.Status.Reason &&
		build.Annotations[HolderAnnotation] == sent.Builder {
		return nil
	}

	if err := checkHold(tx, record, &sent); err != nil {
		return err
	}

	tx.Continue(record)

	if sent.Phase == buildv1.BuildPhaseComplete && sent.Image != nil {
		if err := recordOutput(tx, accountOf(tx, build), build, sent.Image); err != nil {
			return err
		}
	}

	return tx.AsSystem(func() error { return typed.Put(tx, record.Key, reported, sent.apply) })
}

func checkHold(view kinds.View, record *kinds.Record, sent *Report) error {
	if sent.Phase != buildv1.BuildPhasePending || HolderOf(record) == sent.Builder {
		return RequireHolder(record, sent.Builder)
	}

	// The controller may not have caught up with what has become of its turn or its images.
	build := typed.Read[buildv1.Build](record)
	if describeWait(view, build); !IsOffered(record) || build.Status.Reason != ReasonReady {
		return apierrors.NewConflict(buildv1.Resource("builds"), build.Name, errNotOffered)
	}

	return nil
}

// RequireHolder returns a conflict unless a builder holds a build, and nobody has asked that the build stop.
func RequireHolder(build *kinds.Record, builder string) error {
	if builder == "" || HolderOf(build) != builder || IsWithdrawn(build) {
		return apierrors.NewConflict(buildv1.Resource("builds"), build.Key.Name, errNotHeld)
	}

	return nil
}

func (r *Report) apply(build *buildv1.Build) {
	metav1.SetMetaDataAnnotation(&build.ObjectMeta, HolderAnnotation, r.Builder)

	status := &build.Status
	status.Phase, status.Reason, status.Message, status.LogSnippet = r.Phase, r.Reason, r.Message, r.LogSnippet

	if r.Image != nil {
		status.Output.To = &buildv1.BuildStatusOutputTo{ImageDigest: r.Image.Name}
	}

	// A commit that was asked for by part of its id keeps that spelling, as the spec is otherwise immutable.
	if found := r.Revision.DeepCopy(); found != nil && found.Git != nil {
		found.Git.Commit = cmp.Or(commitOf(build.Spec.Revision), found.Git.Commit)
		build.Spec.Revision = found
	}
}

func abandon(tx kinds.Transaction, _ *kinds.Kind) error {
	builder := string(tx.Command().Payload)

	record := tx.Get(tx.Command().Target)
	if record == nil || HolderOf(record) != builder || IsWithdrawn(record) && !record.Deleting {
		return nil
	}

	lost := Report{
		Builder: builder, Phase: buildv1.BuildPhaseFailed, Reason: ReasonBuilderLost,
		Message: fmt.Sprintf("The builder %s has died, or has lost its way to every gateway.", builder),
	}

	// No reconciler takes a step for what is being deleted, and a finalizer may keep that for any time.
	if record.Deleting {
		lost.Phase, lost.Reason = buildv1.BuildPhaseCancelled, buildv1.StatusReasonCancelledBuild
		lost.Message = "The build is being deleted."
	}

	tx.Continue(record)
	tx.Explain(lost.Message)

	return typed.Put(tx, record.Key, abandoned, lost.apply)
}

// Abandon returns the command that ends a build, now that it is being deleted or the lease of its builder has ended.
func Abandon(build *kinds.Record) events.Command {
	return events.Command{
		Action: Abandoned, Target: build.Key, Payload: []byte(HolderOf(build)),
		Actor: events.Actor{Name: controllerName}, Options: events.Options{FieldManager: "decklog"},
	}
}
