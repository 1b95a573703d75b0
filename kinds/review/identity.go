package review

import (
	openshiftv1 "github.com/openshift/api/authorization/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/kinds/rbac"
)

func identityKinds() []*kinds.Kind {
	named := authenticationv1.SchemeGroupVersion.WithKind

	return []*kinds.Kind{
		Declare(Question[authenticationv1.SelfSubjectReview]{Name: named("SelfSubjectReview"), Answer: whoAmI}),
		Declare(Question[authenticationv1.TokenReview]{Name: named("TokenReview"), Answer: whoseToken}),
	}
}

func whoAmI(ctx kinds.Context, _ *authenticationv1.SelfSubjectReview) (runtime.Object, error) {
	return &authenticationv1.SelfSubjectReview{
		ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(ctx.Now())},
		Status:     authenticationv1.SelfSubjectReviewStatus{UserInfo: userInfo(ctx.Subject())},
	}, nil
}

func whoseToken(ctx kinds.Context, review *authenticationv1.TokenReview) (runtime.Object, error) {
	if review.Spec.Token == "" {
		return nil, apierrors.NewBadRequest("token is required for TokenReview in authentication")
	}

	holder, unknown := rbac.Identify(ctx, &events.Credential{Token: oauth.ObjectName(review.Spec.Token)}, ctx.Command().Time)

	switch {
	case unknown != nil:
		review.Status = authenticationv1.TokenReviewStatus{Error: "invalid bearer token"}
	case len(review.Spec.Audiences) > 0:
		review.Status = authenticationv1.TokenReviewStatus{Error: "tokens are for this API alone; name no audience"}
	default:
		review.Status = authenticationv1.TokenReviewStatus{Authenticated: true, User: userInfo(holder)}
	}

	review.Spec.Token = "" // replies get printed and logged

	return review, nil
}

// userInfo carries scopes where a SubjectAccessReview looks for them, so that a service which passes one review's
// answer to the other honours them.
func userInfo(subject *kinds.Subject) authenticationv1.UserInfo {
	info := authenticationv1.UserInfo{Username: subject.Name, UID: subject.UID, Groups: subject.Groups}
	if len(subject.Scopes) > 0 {
		info.Extra = map[string]authenticationv1.ExtraValue{openshiftv1.ScopesKey: subject.Scopes}
	}

	return info
}
