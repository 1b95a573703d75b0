package build

import (
	"encoding/base64"
	"strings"

	buildv1 "github.com/openshift/api/build/v1"
	"github.com/tidwall/gjson"
	corev1 "k8s.io/api/core/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/typed"
)

// pickSecrets gives each image of a spec that names no secret the first of the service account's that has a login
// for its registry. The spec's inputs must be pinned.
func pickSecrets(view kinds.View, namespace string, spec *buildv1.CommonSpec) {
	logins := map[string]*corev1.LocalObjectReference{}

	for _, secret := range linkedSecrets(view, namespace, spec.ServiceAccount) {
		for _, registry := range registriesIn(secret) {
			if logins[registry] == nil {
				logins[registry] = &corev1.LocalObjectReference{Name: secret.Key.Name}
			}
		}
	}

	if used := strategyOf(spec); used.from != nil {
		typed.Fill(used.pullSecret, logins[registryOf(used.from.Name)])
	}

	for i := range spec.Source.Images {
		typed.Fill(&spec.Source.Images[i].PullSecret, logins[registryOf(spec.Source.Images[i].From.Name)])
	}

	if output := destination(view, namespace, spec.Output.To); output != "" {
		typed.Fill(&spec.Output.PushSecret, logins[registryOf(output)])
	}
}

// linkedSecrets returns those of a service account's secrets that exist.
func linkedSecrets(view kinds.View, namespace, name string) (linked []*kinds.Record) {
	account := view.Get(events.Key{Resource: rbac.ServiceAccounts, Namespace: namespace, Name: name})
	if account == nil {
		return nil
	}

	for _, name := range kinds.Strings(account.Get("[secrets.#.name,imagePullSecrets.#.name].@flatten")) {
		if secret := view.Get(events.Key{Resource: secrets, Namespace: namespace, Name: name}); secret != nil {
			linked = append(linked, secret)
		}
	}

	return linked
}

// registriesIn returns the hosts that a secret has Docker logins for.
func registriesIn(secret *kinds.Record) (registries []string) {
	for key, path := range map[string]string{corev1.DockerConfigKey: "@this", corev1.DockerConfigJsonKey: "auths"} {
		file, _ := base64.StdEncoding.DecodeString(secret.Get("data." + gjson.Escape(key)).Str) // the server encoded it

		for address := range gjson.GetBytes(file, path).Map() {
			registries = append(registries, registryOf(strings.TrimPrefix(strings.TrimPrefix(address, "https://"), "http://")+"/"))
		}
	}

	return registries
}

// registryOf returns the host in a pull spec. One that names none is on Docker Hub.
func registryOf(pullSpec string) string {
	host, _, hasMore := strings.Cut(pullSpec, "/")
	if !hasMore || host == "index.docker.io" || host != "localhost" && !strings.ContainsAny(host, ".:") {
		return "docker.io"
	}

	return host
}
