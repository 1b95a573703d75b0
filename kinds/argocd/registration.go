package argocd

import (
	"fmt"
	"hash/fnv"
	"maps"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/structural"
	"github.com/decklog/decklog/kinds/typed"
)

// Registrations is the resource that takes the commands about repositories, their credentials and clusters. It has no
// objects: what the commands write are Secrets, which their senders need not be allowed to read.
const Registrations = "registrations.decklog"

// The commands, each with its payload. With [events.Options.Force], registering overwrites what is different.
const (
	RegisterRepository   events.Action = "register-repository"   // a [message.Repository]
	UpdateRepository     events.Action = "update-repository"     // likewise
	UnregisterRepository events.Action = "unregister-repository" // a [message.RepositoryQuery]
	RegisterCluster      events.Action = "register-cluster"      // a [message.Cluster]
	UpdateCluster        events.Action = "update-cluster"        // a [message.ClusterUpdateRequest]
	InvalidateCluster    events.Action = "invalidate-cluster"    // a [message.ClusterQuery]
	UnregisterCluster    events.Action = "unregister-cluster"    // likewise
)

const (
	// Unregistered is the event of a Secret that loses its [SecretTypeLabel].
	Unregistered events.Type = "Unregistered"

	// A Secret with this annotation was made through the API, and so may be deleted through it.
	managedBy       = "managed-by"
	managedByArgoCD = "argocd.argoproj.io"
)

// Store is the Secrets of one type in one control namespace.
type Store struct {
	Namespace string
	Type      SecretType
	// Authority, if set, decides who may do what, in place of the namespace's bindings.
	Authority func(kinds.Reader, kinds.Access) error
	// Apart, if set, reports whether a cluster is for other projects than the one being written, which may then have the
	// same server or name.
	Apart func(secret *kinds.Record) bool
}

// Key returns the target of a command about the store.
func (s Store) Key() events.Key {
	return events.Key{Resource: Registrations, Namespace: s.Namespace, Name: string(s.Type)}
}

func registrationKind() *kinds.Kind {
	return &kinds.Kind{
		GroupVersionKind: schema.GroupVersionKind{Group: "decklog", Version: "v1", Kind: "Registration"},
		Plural:           "registrations",
		Namespaced:       true,
		Schema:           structural.New(schemaOf[message.Empty]()),
		Sealed:           true,
		Hidden:           true,
		Unstored:         true,
		Actions: map[events.Action]*kinds.Action{
			RegisterRepository:   storeAction(Store.registerRepository),
			UpdateRepository:     storeAction(Store.updateRepository),
			UnregisterRepository: storeAction(Store.unregisterRepository),
			RegisterCluster:      storeAction(Store.registerCluster),
			UpdateCluster:        storeAction(Store.updateCluster),
			InvalidateCluster:    storeAction(Store.invalidateCluster),
			UnregisterCluster:    storeAction(Store.unregisterCluster),
		},
	}
}

// storeAction answers with what decide returns, and so never with the Secret that it wrote.
func storeAction[Request, Reply any](decide func(Store, kinds.Transaction, *Request) (Reply, error)) *kinds.Action {
	return &kinds.Action{Open: true, Decide: func(tx kinds.Transaction, _ *kinds.Kind) error {
		command, request := tx.Command(), new(Request)
		if json.Unmarshal(command.Payload, request) != nil {
			return apierrors.NewBadRequest("cannot read the request") // the parser's error might quote a credential
		}

		reply, err := decide(Store{Namespace: command.Target.Namespace, Type: SecretType(command.Target.Name)}, tx, request)
		if err != nil {
			return err
		}

		return kinds.AnswerWith(tx, &reply)
	}}
}

// generatedName returns the name that Argo CD gives a Secret.
func generatedName(prefix, identity string) string {
	hash := fnv.New32a()
	hash.Write([]byte(identity))

	return fmt.Sprintf("%s-%d", prefix, hash.Sum32())
}

// create stores a new Secret, as fill makes it.
func (s Store) create(tx kinds.Transaction, name string, fill func(*corev1.Secret)) error {
	key := events.Key{Resource: secrets, Namespace: s.Namespace, Name: name}
	if tx.Get(key) != nil {
		return badRequestf("secret %q doesn't have the proper %q label, or registers something else: "+
			"please fix the secret or delete it", name, SecretTypeLabel)
	}

	return s.put(tx, key, func(secret *corev1.Secret) {
		fill(secret)
		secret.Annotations = overlay(secret.Annotations, map[string]string{managedBy: managedByArgoCD})
	})
}

// put has change edit a Secret, and sees that it keeps its type.
func (s Store) put(tx kinds.Transaction, key events.Key, change func(*corev1.Secret)) error {
	return typed.Put(tx, key, events.Replaced, func(secret *corev1.Secret) {
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}

		change(secret)
		secret.Labels = overlay(secret.Labels, map[string]string{SecretTypeLabel: string(s.Type)})
	})
}

// unregister deletes a Secret that the API made. One that was declared is someone else's, and only loses its label.
func unregister(tx kinds.Transaction, secret *kinds.Record) error {
	if secret.Get("metadata.annotations."+managedBy).Str == managedByArgoCD && !secret.Get("metadata.finalizers").Exists() {
		return tx.Delete(secret.Key)
	}

	return typed.Put(tx, secret.Key, Unregistered, func(secret *corev1.Secret) { delete(secret.Labels, SecretTypeLabel) })
}

// setValues gives a Secret's keys new values, and removes those that are empty.
func setValues(secret *corev1.Secret, values map[string]string) {
	for key, value := range values {
		if secret.Data[key] = []byte(value); value == "" {
			delete(secret.Data, key)
		}
	}
}

// isKeptBeside reports whether a label or an annotation is decklog's own, such as one that holds what only another
// dialect knows of an object. A replacement through Argo CD's API does not remove it.
func isKeptBeside(key string) bool {
	domain, _, qualified := strings.Cut(key, "/")

	return qualified && strings.HasSuffix("."+domain, ".decklog.io")
}

// keeping returns the labels or annotations that are sent, but for the keys that stay as they are stored.
func keeping(stays func(key string) bool, stored, sent map[string]string) map[string]string {
	result := map[string]string{}
	maps.Copy(result, sent)
	maps.DeleteFunc(result, func(key, _ string) bool { return stays(key) })

	for key, value := range stored {
		if stays(key) {
			result[key] = value
		}
	}

	return result
}

// sameOrRefused returns the refusal of a create that would change what exists, or nil if it is a mere repeat. That names
// fields, and no values.
func sameOrRefused[T any](noun string, existing, wanted T) error {
	var different []string

	for field, value := range reflect.ValueOf(existing).Fields() {
		if !equality.Semantic.DeepEqual(value.Interface(), reflect.ValueOf(wanted).FieldByIndex(field.Index).Interface()) {
			different = append(different, field.Name)
		}
	}

	if different == nil {
		return nil
	}

	return badRequestf("existing %s spec is different; use upsert flag to force update; difference in keys %q",
		noun, strings.Join(different, ","))
}
