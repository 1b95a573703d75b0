package build

import (
	"encoding/base64"
	"strings"

	buildv1 "github.com/openshift/api/build/v1"
	"github.com/tidwall/gjson"
	corev1 "k8s.io/api/core/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/typed"
)

// pickSecrets gives each image of a spec that names no secret the first of the service account's that has a login
// for its registry. The spec's inputs must be pinned.
func pickSecrets(view kinds.View, namespace string, spec *buildv1.CommonSpec) {
	account := view.Get(events.Key{Resource: "serviceaccounts", Namespace: namespace, Name: spec.ServiceAccount})
	if account == nil {
		return
	}

	logins := map[string]*corev1.LocalObjectReference{}

	for _, name := range kinds.Strings(account.Get("[secrets.#.name,imagePullSecrets.#.name].@flatten")) {
		for _, registry := range registriesIn(view.Get(events.Key{Resource: "secrets", Namespace: namespace, Name: name})) {
			if logins[registry] == nil {
				logins[registry] = &corev1.LocalObjectReference{Name: name}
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

// registriesIn returns the hosts that a secret, which may be nil, has Docker logins for.
func registriesIn(secret *kinds.Record) (registries []string) {
	if secret == nil {
		return nil
	}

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
