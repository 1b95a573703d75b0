package core

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/kinds/typed"
	"github.com/decklog/decklog/kinds/workload"
)

func serviceAccountKind() *kinds.Kind {
	return &kinds.Kind{
		GroupVersionKind: corev1.SchemeGroupVersion.WithKind("ServiceAccount"),
		Plural:           "serviceaccounts",
		ShortNames:       []string{"sa"},
		Namespaced:       true,
		Schema:           typed.New(typed.Rules[corev1.ServiceAccount]{Prepare: prepareServiceAccount}),
		Columns: []kinds.Column{
			kinds.NameColumn(),
			workload.CountColumn("Secrets", "The number of Secrets that it names.", "secrets.#").DeclaredAsString(),
			kinds.AgeColumn(),
		},
		Requests:            map[string]*kinds.Kind{"token": oauth.TokenRequestKind()},
		DeleteReturnsObject: true,
	}
}

// prepareServiceAccount keeps only the name of each Secret, so that none can point into another namespace.
func prepareServiceAccount(_ kinds.Context, account, _ *corev1.ServiceAccount) field.ErrorList {
	for i, secret := range account.Secrets {
		account.Secrets[i] = corev1.ObjectReference{Name: secret.Name}
	}

	return nil
}
