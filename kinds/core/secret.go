package core

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/typed"
)

// No refusal or warning here may quote a Secret's value, nor pass on a parser's error, which might.

func secretKind(index func(*kinds.Record) []kinds.Term) *kinds.Kind {
	return &kinds.Kind{
		GroupVersionKind: corev1.SchemeGroupVersion.WithKind("Secret"),
		Plural:           "secrets",
		Namespaced:       true,
		Schema: typed.New(typed.Rules[corev1.Secret]{
			Default: defaultSecret, Warn: warnOfKeyPair, Validate: validateSecret,
		}),
		Fields: kinds.OwnPaths("type"),
		Index:  index,
		Columns: []kinds.Column{
			kinds.NameColumn(),
			kinds.TextColumn("Type", "What the data is for.", "type", ""),
			keyCountColumn("data"),
			kinds.AgeColumn(),
		},
		Sealed: true,
	}
}

func defaultSecret(secret *corev1.Secret) {
	typed.Fill(&secret.Type, corev1.SecretTypeOpaque)

	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}

	for key, value := range secret.StringData {
		secret.Data[key] = []byte(value)
	}

	secret.StringData = nil
}

func warnOfKeyPair(secret *corev1.Secret) []string {
	if secret.Type != corev1.SecretTypeTLS {
		return nil
	}

	if _, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey]); err != nil {
		return []string{"tls: tls.crt and tls.key are not a PEM certificate and its private key"}
	}

	return nil
}

func validateSecret(secret, old *corev1.Secret) (problems field.ErrorList) {
	data := field.NewPath("data")

	if old != nil {
		problems = apivalidation.ValidateImmutableField(secret.Type, old.Type, field.NewPath("type"))

		if isSet(old.Immutable) {
			problems = slices.Concat(problems,
				validateStillImmutable(secret.Immutable), validateSameData(secret.Data, old.Data, data))
		}
	}

	return slices.Concat(
		problems,
		validateKeys(secret.Data, data),
		validateSize(sizeOf(secret.Data), data),
		validateSecretType(secret, data),
	)
}

// validateSecretType checks that a Secret has what its type promises. Types of one's own promise nothing.
func validateSecretType(secret *corev1.Secret, data *field.Path) field.ErrorList {
	require := func(key string) field.ErrorList {
		_, present := secret.Data[key]

		return typed.If(!present, field.Required(data.Key(key), ""))
	}
	requireJSON := func(key string) field.ErrorList {
		if value, present := secret.Data[key]; present && !isJSONObject(value) {
			return field.ErrorList{field.Invalid(data.Key(key), "<secret contents redacted>", "must be a JSON object")}
		}

		return require(key)
	}

	switch secret.Type {
	case corev1.SecretTypeServiceAccountToken:
		return typed.Required(field.NewPath("metadata", "annotations").Key(corev1.ServiceAccountNameKey),
			secret.Annotations[corev1.ServiceAccountNameKey])
	case corev1.SecretTypeDockercfg:
		return requireJSON(corev1.DockerConfigKey)
	case corev1.SecretTypeDockerConfigJson:
		return requireJSON(corev1.DockerConfigJsonKey)
	case corev1.SecretTypeBasicAuth:
		// Either one will do.
		if missing := append(require(corev1.BasicAuthUsernameKey), require(corev1.BasicAuthPasswordKey)...); len(missing) == 2 {
			return missing
		}

		return nil
	case corev1.SecretTypeSSHAuth:
		return typed.Required(data.Key(corev1.SSHAuthPrivateKey), len(secret.Data[corev1.SSHAuthPrivateKey]))
	case corev1.SecretTypeTLS:
		return append(require(corev1.TLSCertKey), require(corev1.TLSPrivateKeyKey)...)
	default:
		return nil
	}
}

func isJSONObject(value []byte) bool {
	return json.Valid(value) && bytes.HasPrefix(bytes.TrimSpace(value), []byte("{"))
}
