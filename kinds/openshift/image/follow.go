package image

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	imagev1 "github.com/openshift/api/image/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/rbac"
)

// A config goes on reading its streams long after it was written, with nobody there to authorize. So that another
// project can take its permission back, each read rests on a right that is held at that moment: that of the config's
// own project, or that of a sponsor, who is a user that wrote the config.

// sponsorsAnnotation maps "project/stream" to a user's name, in JSON. Only [KeepSponsors] sets it.
const sponsorsAnnotation = "decklog/stream-sponsors"

// pullers are the service accounts that would pull a project's images.
var pullers = []string{"default", "builder"}

// Follow is [Resolve] for a reference in a config. It returns Forbidden if that may no longer use the stream.
func Follow(view kinds.View, config *metav1.ObjectMeta, from corev1.ObjectReference) (pullSpec string, err error) {
	if !isOpenTo(view, config.Namespace, from) {
		stream, _ := StreamOf(config.Namespace, from)

		if !mayUse(view, sponsorsOf(config)[pathOf(stream)], config.Namespace, from) {
			return "", apierrors.NewForbidden(imagev1.Resource("imagestreams"), stream.Name, lapsed(config, stream))
		}
	}

	return Resolve(view, config.Namespace, from)
}

// KeepSponsors names a sponsor for each stream of a config that needs one. The writer takes the place of one who is
// missing or has lost the right. old is nil for a new config, and what the writer put in the annotation is ignored.
func KeepSponsors(ctx kinds.Context, config, old *metav1.ObjectMeta, references []*corev1.ObjectReference) {
	before, sponsors, seen := sponsorsOf(old), map[string]string{}, map[events.Key]bool{}

	for _, from := range references {
		stream, _ := StreamOf(config.Namespace, *from)
		if seen[stream] || isOpenTo(ctx, config.Namespace, *from) {
			continue
		}

		seen[stream] = true
		sponsor := before[pathOf(stream)]

		switch {
		case mayUse(ctx, sponsor, config.Namespace, *from):
		case !ctx.Subject().System && AuthorizeUse(ctx, config.Namespace, *from) == nil:
			sponsor = ctx.Subject().Name
		case sponsor != "":
			ctx.Warn(lapsed(config, stream).Error())
		default:
			continue
		}

		sponsors[pathOf(stream)] = sponsor
	}

	delete(config.Annotations, sponsorsAnnotation)

	if len(sponsors) > 0 {
		encoded, _ := json.Marshal(sponsors, json.Deterministic(true)) // names were read from JSON, so they are UTF-8
		metav1.SetMetaDataAnnotation(config, sponsorsAnnotation, string(encoded))
	}
}

// FollowerTerm is what an object that follows a stream is indexed by.
func FollowerTerm(stream events.Key) kinds.Term { return kinds.Term("stream:" + pathOf(stream)) }

// FollowersAmong returns what wakes the objects of a resource that have a changed stream's [FollowerTerm].
func FollowersAmong(resource string) func(kinds.View, *kinds.Record) []events.Key {
	return func(view kinds.View, stream *kinds.Record) []events.Key {
		return slices.Collect(kinds.KeysOf(
			view.Scan(kinds.Query{Scope: events.Scope{Resource: resource}, Term: FollowerTerm(stream.Key)})))
	}
}

func sponsorsOf(config *metav1.ObjectMeta) (sponsors map[string]string) {
	if config != nil {
		_ = json.Unmarshal([]byte(config.Annotations[sponsorsAnnotation]), &sponsors) // without the annotation there are none
	}

	return sponsors
}

func pathOf(stream events.Key) string { return stream.Namespace + "/" + stream.Name }

// isOpenTo reports whether a reference made in a project needs no sponsor.
func isOpenTo(view kinds.View, namespace string, from corev1.ObjectReference) bool {
	stream, named := StreamOf(namespace, from)

	return !named || stream.Namespace == namespace || slices.ContainsFunc(pullers, func(account string) bool {
		return mayUse(view, rbac.ServiceAccountName(namespace, account), namespace, from)
	})
}

func mayUse(view kinds.View, user, namespace string, from corev1.ObjectReference) bool {
	return user != "" && AuthorizeUse(kinds.ReadAs(rbac.Named(view, user), view), namespace, from) == nil
}

func lapsed(config *metav1.ObjectMeta, stream events.Key) error {
	return fmt.Errorf("%q no longer follows the image stream %s: neither its project's service accounts nor the user who "+
		"added the stream may pull from it; someone who may has to write the config again", config.Name, pathOf(stream))
}
