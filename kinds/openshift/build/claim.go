package build

import (
	"iter"

	buildv1 "github.com/openshift/api/build/v1"
	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/rbac"
)

// HolderAnnotation has the id of the builder that has claimed a build over its link. No client can write it.
const HolderAnnotation = "decklog/builder"

// BuilderAccess is the right to run the builds of every project.
var BuilderAccess = kinds.Access{Verb: "serve", Group: buildv1.GroupName, Resource: "builders"}

// AuthorizeBuilder asks for that.
func AuthorizeBuilder(reader kinds.Reader) error { return rbac.Authorize(reader, BuilderAccess) }

// IsOffered reports whether any builder may claim a build.
func IsOffered(build *kinds.Record) bool {
	return phaseOf(build) == buildv1.BuildPhaseNew && build.Get("status.reason").Str == string(ReasonReady) &&
		!IsWithdrawn(build)
}

// IsWithdrawn reports whether a build has been cancelled or deleted, though its phase may not show that yet.
func IsWithdrawn(build *kinds.Record) bool {
	return build.Deleting || build.Get("status.cancelled").Bool()
}

// HolderOf returns the id of the builder that is working on a build, if one is.
func HolderOf(build *kinds.Record) string {
	if hasEnded(phaseOf(build)) {
		return ""
	}

	return build.Get("metadata.annotations." + gjson.Escape(HolderAnnotation)).Str
}

// Offered yields the builds that wait for a builder, and any that are being deleted meanwhile.
func Offered(view kinds.View) iter.Seq[*kinds.Record] {
	ready := kinds.FieldTerm("status.reason", string(ReasonReady))

	return view.Scan(kinds.Query{Scope: events.Scope{Resource: Builds}, Term: ready})
}

// Started yields the builds that are Pending or Running.
func Started(view kinds.View) iter.Seq[*kinds.Record] {
	return func(yield func(*kinds.Record) bool) {
		for _, phase := range livePhases[1:] {
			query := kinds.Query{Scope: events.Scope{Resource: Builds}, Term: kinds.FieldTerm("status.phase", string(phase))}

			for build := range view.Scan(query) {
				if !yield(build) {
					return
				}
			}
		}
	}
}

// keepHolder undoes any write to the annotation but a builder's own.
func keepHolder(ctx kinds.Context, build, old *buildv1.Build) {
	if ctx.Command().Action == Reported {
		return
	}

	if delete(build.Annotations, HolderAnnotation); old != nil && old.Annotations[HolderAnnotation] != "" {
		metav1.SetMetaDataAnnotation(&build.ObjectMeta, HolderAnnotation, old.Annotations[HolderAnnotation])
	}
}

func phaseOf(build *kinds.Record) buildv1.BuildPhase {
	return buildv1.BuildPhase(build.Get("status.phase").Str)
}
