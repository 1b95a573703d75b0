package review

import (
	"slices"

	openshiftv1 "github.com/openshift/api/authorization/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/typed"
)

var (
	specPath        = field.NewPath("spec")
	resourcePath    = specPath.Child("resourceAttributes")
	nonResourcePath = specPath.Child("nonResourceAttributes")
)

func accessKinds() []*kinds.Kind {
	named := authorizationv1.SchemeGroupVersion.WithKind

	return []*kinds.Kind{
		Declare(Question[authorizationv1.SelfSubjectAccessReview]{Name: named("SelfSubjectAccessReview"), Answer: mayI}),
		Declare(Question[authorizationv1.SelfSubjectRulesReview]{Name: named("SelfSubjectRulesReview"), Answer: whatMayI}),
		Declare(Question[authorizationv1.SubjectAccessReview]{Name: named("SubjectAccessReview"), Answer: mayThey}),
		Declare(Question[authorizationv1.LocalSubjectAccessReview]{
			Name: named("LocalSubjectAccessReview"), Namespaced: true,
			Answer: func(ctx kinds.Context, review *authorizationv1.LocalSubjectAccessReview) (runtime.Object, error) {
				return mayThey(ctx, (*authorizationv1.SubjectAccessReview)(review))
			},
		}),
	}
}

func mayI(ctx kinds.Context, review *authorizationv1.SelfSubjectAccessReview) (runtime.Object, error) {
	access, err := accessOf(ctx, review.Spec, validateMetadata(review.ObjectMeta))
	if err != nil {
		return nil, err
	}

	review.Status = authorizationv1.SubjectAccessReviewStatus{Allowed: rbac.Allows(ctx, access)}

	return review, nil
}

func mayThey(ctx kinds.Context, review *authorizationv1.SubjectAccessReview) (runtime.Object, error) {
	spec := review.Spec
	attributes := authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: spec.ResourceAttributes, NonResourceAttributes: spec.NonResourceAttributes,
	}

	access, err := accessOf(ctx, attributes, slices.Concat(
		typed.If(spec.User == "" && len(spec.Groups) == 0,
			field.Invalid(specPath.Child("user"), spec.User, "at least one of user or group must be specified")),
		validateMetadata(review.ObjectMeta),
		validateLocal(review.Namespace, attributes),
	))
	if err != nil {
		return nil, err
	}

	someone := Someone(ctx, spec.User, spec.Groups, spec.Extra[openshiftv1.ScopesKey])
	review.Status = authorizationv1.SubjectAccessReviewStatus{Allowed: rbac.Allows(someone, access)}

	return review, nil
}

// accessOf returns what a review asks about, or its 422, which includes the problems that the caller has found.
func accessOf(
	ctx kinds.Context, spec authorizationv1.SelfSubjectAccessReviewSpec, others field.ErrorList,
) (kinds.Access, error) {
	resource, path := spec.ResourceAttributes, spec.NonResourceAttributes

	if err := Invalid(ctx,
		typed.If(resource != nil && path != nil,
			field.Invalid(nonResourcePath, path, "cannot be specified in combination with resourceAttributes")),
		typed.If(resource == nil && path == nil,
			field.Invalid(resourcePath, path, "exactly one of nonResourceAttributes or resourceAttributes must be specified")),
		typed.IfSet(resourcePath, resource, validateSelectors),
		others,
	); err != nil {
		return kinds.Access{}, err
	}

	if path != nil {
		return kinds.Access{Verb: path.Verb, Path: path.Path}, nil
	}

	return AsRequested(ctx, resourcePath.Child("name"), kinds.Access{
		Verb: resource.Verb, Group: resource.Group, Resource: resource.Resource, Subresource: resource.Subresource,
		Namespace: resource.Namespace, Name: resource.Name,
	})
}

func validateMetadata(metadata metav1.ObjectMeta) field.ErrorList {
	rule := "must be empty"
	if metadata.Namespace != "" {
		rule += " except for namespace"
	}

	// What only a server sets is ignored, as on any create.
	allowed := metav1.ObjectMeta{
		Namespace: metadata.Namespace, ManagedFields: metadata.ManagedFields, UID: metadata.UID,
		CreationTimestamp: metadata.CreationTimestamp, DeletionTimestamp: metadata.DeletionTimestamp,
		DeletionGracePeriodSeconds: metadata.DeletionGracePeriodSeconds,
	}

	return typed.If(!equality.Semantic.DeepEqual(metadata, allowed), field.Invalid(field.NewPath("metadata"), metadata, rule))
}

func validateLocal(namespace string, spec authorizationv1.SelfSubjectAccessReviewSpec) field.ErrorList {
	switch resource := spec.ResourceAttributes; {
	case namespace == "":
		return nil
	case spec.NonResourceAttributes != nil:
		return field.ErrorList{field.Invalid(nonResourcePath, spec.NonResourceAttributes, "disallowed on this kind of request")}
	case resource != nil && resource.Namespace != namespace:
		return field.ErrorList{field.Invalid(resourcePath.Child("namespace"), resource.Namespace, "must match metadata.namespace")}
	default:
		return nil
	}
}

// validateSelectors checks what no answer depends on, since no rule can name a selector.
func validateSelectors(path *field.Path, resource *authorizationv1.ResourceAttributes) (problems field.ErrorList) {
	if selector := resource.FieldSelector; selector != nil {
		problems = validateSelector(path.Child("fieldSelector"), selector.RawSelector, selector.Requirements,
			func(path *field.Path, requirement *metav1.FieldSelectorRequirement) field.ErrorList {
				return metav1validation.ValidateFieldSelectorRequirement(*requirement,
					metav1validation.FieldSelectorValidationOptions{AllowUnknownOperatorInRequirement: true}, path)
			})
	}

	if selector := resource.LabelSelector; selector != nil {
		problems = append(problems, validateSelector(path.Child("labelSelector"), selector.RawSelector, selector.Requirements,
			func(path *field.Path, requirement *metav1.LabelSelectorRequirement) field.ErrorList {
				return metav1validation.ValidateLabelSelectorRequirement(*requirement,
					metav1validation.LabelSelectorValidationOptions{AllowUnknownOperatorInRequirement: true}, path)
			})...)
	}

	return problems
}

func validateSelector[T any](
	path *field.Path, raw string, requirements []T, check func(*field.Path, *T) field.ErrorList,
) field.ErrorList {
	return slices.Concat(
		typed.If(raw != "" && len(requirements) > 0,
			field.Invalid(path.Child("rawSelector"), raw, "may not be specified together with requirements")),
		typed.If(raw == "" && len(requirements) == 0,
			field.Required(path.Child("requirements"), "a selector needs requirements or rawSelector")),
		typed.Each(path.Child("requirements"), requirements, check),
	)
}

func whatMayI(ctx kinds.Context, review *authorizationv1.SelfSubjectRulesReview) (runtime.Object, error) {
	if review.Spec.Namespace == "" {
		return nil, apierrors.NewBadRequest("no namespace on request")
	}

	onResources, onPaths := Rules(ctx, review.Spec.Namespace)
	review.Status = authorizationv1.SubjectRulesReviewStatus{
		ResourceRules:    make([]authorizationv1.ResourceRule, len(onResources)),
		NonResourceRules: make([]authorizationv1.NonResourceRule, len(onPaths)),
	}

	for i, rule := range onResources {
		review.Status.ResourceRules[i] = authorizationv1.ResourceRule{
			Verbs: rule.Verbs, APIGroups: rule.APIGroups, Resources: rule.Resources, ResourceNames: rule.ResourceNames,
		}
	}

	for i, rule := range onPaths {
		review.Status.NonResourceRules[i] = authorizationv1.NonResourceRule{
			Verbs: rule.Verbs, NonResourceURLs: rule.NonResourceURLs,
		}
	}

	return review, nil
}
