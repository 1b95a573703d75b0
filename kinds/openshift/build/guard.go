package build

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	buildv1 "github.com/openshift/api/build/v1"
	imagev1 "github.com/openshift/api/image/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/image"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/typed"
)

// guardConfig asks about every stream whenever the spec changes, and not only about new ones: whoever can edit a
// Dockerfile can read the image that it starts from.
func guardConfig(ctx kinds.Context, _ *kinds.Kind, object, old *kinds.Object) error {
	config, err := typed.Load[buildv1.BuildConfig](object)
	if err != nil {
		return err
	}

	if err := authorizeStrategy(ctx, config.Namespace, config.Spec.Strategy.Type); err != nil {
		return err
	}

	if old != nil && !kinds.SpecChanged(object, old) {
		return nil
	}

	for _, watch := range watchesOf(config) {
		if err := image.AuthorizeUse(ctx, config.Namespace, watch.from); err != nil {
			return err
		}
	}

	return authorizeSpec(ctx, config.Namespace, &config.Spec.CommonSpec)
}

// guardBuild lets anyone who may update a build cancel it, whatever its strategy.
func guardBuild(ctx kinds.Context, _ *kinds.Kind, object, old *kinds.Object) error {
	build, err := typed.Load[buildv1.Build](object)
	if err != nil || old != nil && build.Status.Cancelled {
		return err
	}

	if err := authorizeStrategy(ctx, build.Namespace, build.Spec.Strategy.Type); err != nil || old != nil {
		return err
	}

	return authorizeSpec(ctx, build.Namespace, &build.Spec.CommonSpec)
}

// authorizeStrategy takes the right to create a subresource of builds that stands for the strategy.
func authorizeStrategy(reader kinds.Reader, namespace string, used buildv1.BuildStrategyType) error {
	access := kinds.Access{
		Verb: "create", Group: buildv1.GroupName, Resource: "builds", Subresource: strings.ToLower(string(used)),
		Namespace: namespace,
	}
	if rbac.Allows(reader, access) {
		return nil
	}

	return apierrors.NewForbidden(buildv1.Resource("builds"), "", fmt.Errorf(
		"build strategy %s is not allowed: user %q cannot create builds/%s in the namespace %q",
		used, reader.Subject().Name, access.Subresource, namespace))
}

// authorizeSpec keeps a build from reaching what its author could not. A Dockerfile can print a Secret, and a changed
// address sends a login elsewhere.
func authorizeSpec(reader kinds.Reader, namespace string, spec *buildv1.CommonSpec) error {
	if account := accountNameOf(spec); account != defaultAccount {
		err := rbac.Authorize(reader, kinds.Access{
			Verb: "impersonate", Resource: rbac.ServiceAccounts, Namespace: namespace, Name: account,
		})
		if err != nil {
			return err
		}
	}

	return cmp.Or(authorizeUses(reader, namespace, usesOf(spec)), authorizeStreams(reader, namespace, spec))
}

// authorizeRequest asks whoever brings code or variables to a build for the right to all that its steps can read. A commit
// is code, since a server hands out those of forks too, and so is an image to build on.
func authorizeRequest(reader kinds.Reader, build *buildv1.Build, request *buildv1.BuildRequest) error {
	if options := request.DockerStrategyOptions; request.Binary == nil && len(request.Env) == 0 &&
		commitOf(request.Revision) == "" && request.TriggeredByImage == nil && (options == nil || len(options.BuildArgs) == 0) {
		return nil
	}

	exposed := slices.DeleteFunc(usesOf(&build.Spec.CommonSpec), func(named use) bool { return !named.isExposed })

	return authorizeUses(reader, build.Namespace, exposed)
}

func authorizeUses(reader kinds.Reader, namespace string, uses []use) error {
	for _, named := range uses {
		access := kinds.Access{Verb: "get", Resource: named.resource, Namespace: namespace, Name: named.name}
		if err := rbac.Authorize(reader, access); err != nil {
			return err
		}
	}

	return nil
}

func authorizeStreams(reader kinds.Reader, namespace string, spec *buildv1.CommonSpec) error {
	for _, input := range inputsOf(spec) {
		if err := image.AuthorizeUse(reader, namespace, *input); err != nil {
			return err
		}
	}

	if spec.Output.To == nil {
		return nil
	}

	return cmp.Or(image.AuthorizeUse(reader, namespace, *spec.Output.To), authorizePush(reader, namespace, *spec.Output.To))
}

// authorizePush keeps a builder from being sent to push where its sender could not.
func authorizePush(reader kinds.Reader, namespace string, to corev1.ObjectReference) error {
	stream, named := image.StreamOf(namespace, to)
	if !named || stream.Namespace == namespace {
		return nil
	}

	record := kinds.Access{
		Verb: "create", Group: imagev1.GroupName, Resource: "imagestreammappings", Namespace: stream.Namespace,
	}
	if rbac.Allows(reader, record) {
		return nil
	}

	return rbac.Authorize(reader, kinds.Access{
		Verb: "update", Group: imagev1.GroupName, Resource: "imagestreams", Subresource: "layers",
		Namespace: stream.Namespace, Name: stream.Name,
	})
}
