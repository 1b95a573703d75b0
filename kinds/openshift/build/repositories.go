package build

import (
	"cmp"
	"fmt"

	buildv1 "github.com/openshift/api/build/v1"
	imagev1 "github.com/openshift/api/image/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/image"
	"github.com/decklog/decklog/kinds/rbac"
)

// The installation's registry knows nothing of projects, and a builder has one login for all of it. So a build's rights
// there are decided here, by the repository that is really meant: a Dockerfile, a DockerImage and a stream's
// spec.dockerImageRepository can each name any.

// openRepositories returns the parts of that registry that a build may use, each a project or "project/stream". The build's
// inputs must be pinned, and its output checked.
func openRepositories(view kinds.View, build *buildv1.Build) ([]string, error) {
	open := sets.New(build.Namespace).Insert(pullableProjects(accountOf(view, build))...)

	for _, input := range inputsOf(&build.Spec.CommonSpec) {
		stream, isOurs := image.StreamAt(view, input.Name)
		if !isOurs {
			continue
		}

		if !mayPull(view, build, stream) {
			return nil, fmt.Errorf("the project %[1]s may not pull %[2]s; an admin of %[3]s can allow it with "+
				"`oc policy add-role-to-group system:image-puller system:serviceaccounts:%[1]s -n %[3]s`",
				build.Namespace, input.Name, stream.Namespace)
		}

		open.Insert(stream.Namespace + "/" + stream.Name)
	}

	if stream, isOurs := image.StreamAt(view, build.Status.OutputDockerImageReference); isOurs {
		open.Insert(stream.Namespace + "/" + stream.Name)
	}

	return sets.List(open), nil
}

// pullableProjects returns those from whose every stream an account may pull. A FROM line is not known in advance.
func pullableProjects(account kinds.Reader) (projects []string) {
	for _, subresource := range []string{"layers", ""} {
		pull := kinds.Access{Verb: "get", Group: imagev1.GroupName, Resource: "imagestreams", Subresource: subresource}

		candidates, everywhere := rbac.Reach(account, pull)
		if everywhere {
			for project := range account.Scan(kinds.Query{Scope: events.Scope{Resource: "namespaces"}}) {
				candidates = append(candidates, project.Key.Name)
			}
		}

		for _, pull.Namespace = range candidates {
			if rbac.Allows(account, pull) {
				projects = append(projects, pull.Namespace)
			}
		}
	}

	return projects
}

func mayPull(view kinds.View, build *buildv1.Build, stream corev1.ObjectReference) bool {
	if image.AuthorizeUse(accountOf(view, build), build.Namespace, stream) == nil {
		return true
	}

	// The sponsors of a pinned input are named on the config.
	sponsored := &build.ObjectMeta
	if config := view.Get(entryOf(build).config); config != nil {
		sponsored = &kinds.Parsed[buildv1.BuildConfig](config).ObjectMeta
	}

	_, err := image.Follow(view, sponsored, stream)

	return !apierrors.IsForbidden(err)
}

// checkOutput returns why a build may not push where its status says, if it may not.
func checkOutput(view kinds.View, build *buildv1.Build) error {
	to := build.Spec.Output.To
	if to == nil {
		return nil
	}

	if build.Status.OutputDockerImageReference == "" {
		return fmt.Errorf("the output %s has no repository to push to", to.Name)
	}

	streams := []corev1.ObjectReference{*to}
	if stream, isOurs := image.StreamAt(view, build.Status.OutputDockerImageReference); isOurs {
		streams = append(streams, stream)
	}

	for _, stream := range streams {
		if authorizePush(accountOf(view, build), build.Namespace, stream) != nil {
			return fmt.Errorf("the build may not push to the project %[1]s; an admin there can allow it with "+
				"`oc policy add-role-to-user system:image-builder %[2]s -n %[1]s`",
				stream.Namespace, accountOf(view, build).Subject().Name)
		}
	}

	return nil
}

// accountOf looks at a view as the service account that a build runs as.
func accountOf(view kinds.View, build *buildv1.Build) kinds.Reader {
	return kinds.ReadAs(rbac.Named(view, rbac.ServiceAccountName(build.Namespace, accountNameOf(&build.Spec.CommonSpec))), view)
}

func accountNameOf(spec *buildv1.CommonSpec) string {
	return cmp.Or(spec.ServiceAccount, defaultAccount)
}
