package authorization

import (
	"cmp"
	"slices"
	"strings"

	authorizationv1 "github.com/openshift/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/review"
	"github.com/decklog/decklog/kinds/typed"
)

func reviewKinds() []*kinds.Kind {
	named := authorizationv1.GroupVersion.WithKind
	verdict, holders := &authorizationv1.SubjectAccessReviewResponse{}, &authorizationv1.ResourceAccessReviewResponse{}

	return []*kinds.Kind{
		review.Declare(review.Question[authorizationv1.SubjectAccessReview]{
			Name: named("SubjectAccessReview"), Open: true, Reply: verdict, Answer: mayThey,
		}),
		review.Declare(review.Question[authorizationv1.LocalSubjectAccessReview]{
			Name: named("LocalSubjectAccessReview"), Namespaced: true, Open: true, Reply: verdict,
			Answer: func(ctx kinds.Context, request *authorizationv1.LocalSubjectAccessReview) (runtime.Object, error) {
				return mayThey(ctx, (*authorizationv1.SubjectAccessReview)(request))
			},
		}),
		review.Declare(review.Question[authorizationv1.ResourceAccessReview]{
			Name: named("ResourceAccessReview"), Reply: holders, Answer: whoMay,
		}),
		review.Declare(review.Question[authorizationv1.LocalResourceAccessReview]{
			Name: named("LocalResourceAccessReview"), Namespaced: true, Reply: holders,
			Answer: func(ctx kinds.Context, request *authorizationv1.LocalResourceAccessReview) (runtime.Object, error) {
				return whoMay(ctx, (*authorizationv1.ResourceAccessReview)(request))
			},
		}),
		review.Declare(review.Question[authorizationv1.SelfSubjectRulesReview]{
			Name: named("SelfSubjectRulesReview"), Namespaced: true, Answer: whatMayI,
		}),
		review.Declare(review.Question[authorizationv1.SubjectRulesReview]{
			Name: named("SubjectRulesReview"), Namespaced: true, Answer: whatMayThey,
		}),
	}
}

func mayThey(ctx kinds.Context, request *authorizationv1.SubjectAccessReview) (runtime.Object, error) {
	target, aboutCaller := ctx.Command().Target, request.User == "" && len(request.GroupsSlice) == 0

	if !aboutCaller || !rbac.Allows(ctx, kinds.Access{
		Verb: "create", Group: selfReview.APIGroups[0], Resource: selfReview.Resources[0], Namespace: target.Namespace,
	}) {
		if err := rbac.Authorize(ctx, ctx.Registry().Must(target.Resource).Access("create", target, "")); err != nil {
			return nil, err
		}
	}

	access, err := accessOf(ctx, request.Action)
	if err != nil {
		return nil, err
	}

	someone := review.Someone(ctx, request.User, request.GroupsSlice, request.Scopes)
	if aboutCaller {
		someone = caller(ctx, request.Scopes)
	}

	reply := &authorizationv1.SubjectAccessReviewResponse{
		Namespace: cmp.Or(target.Namespace, request.Action.Namespace), Allowed: true, Reason: "a binding grants it",
	}
	if refusal := rbac.Authorize(someone, access); refusal != nil {
		reply.Allowed, reply.Reason = false, refusal.Error()
	}

	return reply, nil
}

func whoMay(ctx kinds.Context, request *authorizationv1.ResourceAccessReview) (runtime.Object, error) {
	access, err := accessOf(ctx, request.Action)
	if err != nil {
		return nil, err
	}

	users, groups := rbac.WhoCan(ctx, access)

	return &authorizationv1.ResourceAccessReviewResponse{
		Namespace:  cmp.Or(ctx.Command().Target.Namespace, request.Action.Namespace),
		UsersSlice: append([]string{}, users...), GroupsSlice: append([]string{}, groups...),
	}, nil
}

func whatMayI(ctx kinds.Context, request *authorizationv1.SelfSubjectRulesReview) (runtime.Object, error) {
	request.Status = rulesOf(caller(ctx, request.Spec.Scopes), request.Namespace)

	return request, nil
}

func whatMayThey(ctx kinds.Context, request *authorizationv1.SubjectRulesReview) (runtime.Object, error) {
	spec := request.Spec
	if err := review.Invalid(ctx, typed.If(spec.User == "" && len(spec.Groups) == 0,
		field.Required(field.NewPath("spec", "user"), "at least one of user and groups must be given"))); err != nil {
		return nil, err
	}

	request.Status = rulesOf(review.Someone(ctx, spec.User, spec.Groups, spec.Scopes), request.Namespace)

	return request, nil
}

func rulesOf(reader kinds.Reader, namespace string) authorizationv1.SubjectRulesReviewStatus {
	onResources, onPaths := review.Rules(reader, namespace)

	return authorizationv1.SubjectRulesReviewStatus{Rules: showRules(slices.Concat(onResources, onPaths))}
}

// caller returns the caller with the scopes that a review names, or with its token's if the review has null.
func caller(ctx kinds.Context, scopes []string) kinds.Reader {
	if scopes == nil {
		return ctx
	}

	return review.Someone(ctx, ctx.Subject().Name, ctx.Subject().Groups, scopes)
}

// accessOf returns what a review asks about, or its 422.
func accessOf(ctx kinds.Context, action authorizationv1.Action) (kinds.Access, error) {
	local := ctx.Command().Target.Namespace

	if err := review.Invalid(ctx,
		typed.Required(field.NewPath("verb"), action.Verb),
		typed.If(action.IsNonResourceURL && action.Path == "", field.Required(field.NewPath("path"), "")),
		typed.If(!action.IsNonResourceURL && action.Resource == "", field.Required(field.NewPath("resource"), "")),
		typed.If(local != "" && action.Namespace != "" && action.Namespace != local,
			field.Invalid(field.NewPath("namespace"), action.Namespace, "must be the namespace in the URL")),
	); err != nil {
		return kinds.Access{}, err
	}

	if action.IsNonResourceURL {
		return kinds.Access{Verb: action.Verb, Path: action.Path}, nil
	}

	resource, subresource, _ := strings.Cut(strings.ToLower(action.Resource), "/")

	return review.AsRequested(ctx, field.NewPath("resourceName"), kinds.Access{
		Verb: action.Verb, Group: cmp.Or(action.Group, groupOf(ctx.Registry(), resource)),
		Resource: resource, Subresource: subresource,
		Namespace: cmp.Or(local, action.Namespace), Name: action.ResourceName,
	})
}

// groupOf finds the group that a client from before API groups means: OpenShift's, unless the resource is core.
func groupOf(registry *kinds.Registry, resource string) (group string) {
	for _, kind := range registry.BuiltIn() {
		switch {
		case kind.Plural != resource:
		case kind.Group == "":
			return ""
		case kind.HasLegacyPath():
			group = kind.Group
		}
	}

	return group
}
