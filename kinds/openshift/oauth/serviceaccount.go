package oauth

import (
	"encoding/binary"
	"slices"
	"time"

	oauthv1 "github.com/openshift/api/oauth/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/typed"
)

// ownAudiences are what programs call the API server that they are talking to.
var ownAudiences = []string{"https://kubernetes.default.svc", "https://kubernetes.default.svc.cluster.local"}

// TokenRequestKind returns what is posted to the token subresource of a ServiceAccount.
func TokenRequestKind() *kinds.Kind {
	return &kinds.Kind{
		GroupVersionKind: authenticationv1.SchemeGroupVersion.WithKind("TokenRequest"),
		Plural:           "tokenrequests",
		Namespaced:       true,
		Unstored:         true,
		Schema:           typed.New(typed.Rules[authenticationv1.TokenRequest]{}),
		Actions:          map[events.Action]*kinds.Action{events.Create: {Verb: "create", Decide: requestToken}},
	}
}

// requestToken puts the token in the answer only, which is sealed like every outcome.
func requestToken(tx kinds.Transaction, kind *kinds.Kind) error {
	input, err := tx.Input(kind)
	if err != nil {
		return err
	}

	request, err := typed.Load[authenticationv1.TokenRequest](input)
	if err != nil {
		return err
	}

	typed.Fill(&request.Spec.ExpirationSeconds, new(int64(time.Hour.Seconds())))

	account, err := findAccount(tx, tx.Command().Target)
	if err != nil {
		return err
	}

	if problems := validateTokenRequest(&request.Spec); len(problems) > 0 {
		return apierrors.NewInvalid(kind.GroupKind(), account.Key.Name, problems)
	}

	seconds := min(*request.Spec.ExpirationSeconds, int64(MaxLifetime.Seconds()))
	if seconds < *request.Spec.ExpirationSeconds {
		tx.Warn("the token's lifetime was shortened to 366 days")
	}

	token := drawToken(tx)

	err = issue(tx, account, &oauthv1.OAuthAccessToken{
		ObjectMeta: metav1.ObjectMeta{Name: ObjectName(token)},
		ClientName: "decklog-serviceaccount", ExpiresIn: seconds, Scopes: []string{rbac.ScopeFull},
	})
	if err != nil {
		return err
	}

	request.SetGroupVersionKind(kind.GroupVersionKind)
	request.ObjectMeta = metav1.ObjectMeta{
		Namespace: account.Key.Namespace, Name: account.Key.Name, CreationTimestamp: metav1.NewTime(tx.Now()),
	}
	request.Spec.ExpirationSeconds = &seconds
	request.Status = authenticationv1.TokenRequestStatus{
		Token: token, ExpirationTimestamp: metav1.NewTime(tx.Now().Add(time.Duration(seconds) * time.Second)),
	}

	return kinds.AnswerWith(tx, request)
}

func validateTokenRequest(spec *authenticationv1.TokenRequestSpec) field.ErrorList {
	path := field.NewPath("spec")

	return slices.Concat(
		typed.If(slices.ContainsFunc(spec.Audiences, func(name string) bool { return !slices.Contains(ownAudiences, name) }),
			field.Forbidden(path.Child("audiences"), "tokens are opaque and work only on this server; name no audience")),
		typed.If(spec.BoundObjectRef != nil,
			field.Forbidden(path.Child("boundObjectRef"), "a token can be bound to nothing but its service account")),
		typed.If(len(spec.Attestations) > 0, field.Forbidden(path.Child("attestations"), "an opaque token can attest nothing")),
		typed.If(*spec.ExpirationSeconds < 1,
			field.Invalid(path.Child("expirationSeconds"), *spec.ExpirationSeconds, "must be at least 1")),
	)
}

func drawToken(ctx kinds.Context) string {
	secret := make([]byte, 0, SecretBytes)
	for len(secret) < SecretBytes {
		secret = binary.BigEndian.AppendUint64(secret, ctx.Random().Uint64())
	}

	return Token(secret)
}
