package registry

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"
)

// Key is a credential, and where it may be shown.
type Key struct {
	// Registry is a host with an optional port. A "*" stands for part of one label, as it does for the kubelet.
	Registry string
	// Path, unless empty, confines the key to that repository and those below it.
	Path string
	Auth authn.AuthConfig
}

// Keychain is an [authn.Keychain] that holds nothing but what it was given. The zero value is anonymous.
type Keychain []Key

// KeysOf reads the .dockerconfigjson and .dockercfg of Secrets, and passes over those that have neither. The error
// names the Secrets that are malformed, and comes with the keys of the others.
func KeysOf(secrets ...*corev1.Secret) (keys Keychain, err error) {
	for _, secret := range secrets {
		auths, wellFormed := authsIn(secret)
		if !wellFormed {
			err = errors.Join(err, fmt.Errorf("the Secret %q does not hold a valid Docker configuration", secret.Name))

			continue
		}

		for _, place := range slices.Sorted(maps.Keys(auths)) {
			keys = append(keys, keyFor(place, auths[place]))
		}
	}

	return keys, err
}

// authsIn gives no error, since a parser's would quote the Secret.
func authsIn(secret *corev1.Secret) (auths map[string]authn.AuthConfig, wellFormed bool) {
	var file struct {
		Auths map[string]authn.AuthConfig `json:"auths"`
	}

	wellFormed = true

	if content, found := secret.Data[corev1.DockerConfigJsonKey]; found {
		wellFormed = json.Unmarshal(content, &file) == nil
	} else if content, found := secret.Data[corev1.DockerConfigKey]; found {
		wellFormed = json.Unmarshal(content, &file.Auths) == nil
	}

	return file.Auths, wellFormed
}

// keyFor reads a place such as "https://index.docker.io/v1/" or "registry.example.com/team".
func keyFor(place string, auth authn.AuthConfig) Key {
	place = strings.TrimPrefix(strings.TrimPrefix(place, "https://"), "http://")
	host, within, _ := strings.Cut(place, "/")

	if version, rest, _ := strings.Cut(within, "/"); version == "v1" || version == "v2" {
		within = rest
	}

	if host = strings.ToLower(host); host == "docker.io" || host == "registry-1.docker.io" {
		host = name.DefaultRegistry
	}

	return Key{Registry: host, Path: strings.Trim(within, "/"), Auth: auth}
}

func (k *Key) opens(registry, repository string) bool {
	// With slashes for dots and colons, a star reaches into no other label, nor into the port.
	labels := strings.NewReplacer(".", "/", ":", "/:", "[", "", "]", "")
	matches, _ := path.Match(labels.Replace(k.Registry), labels.Replace(strings.ToLower(registry)))

	return matches && (k.Path == "" || strings.HasPrefix(repository+"/", k.Path+"/"))
}

// For returns the keys that open a repository or a registry: those with the longest path first, and then in order.
func (keys Keychain) For(target authn.Resource) Keychain {
	registry := target.RegistryStr()
	repository := strings.TrimPrefix(strings.TrimPrefix(target.String(), registry), "/")

	fitting := slices.DeleteFunc(slices.Clone(keys), func(key Key) bool { return !key.opens(registry, repository) })
	slices.SortStableFunc(fitting, func(a, b Key) int { return cmp.Compare(len(b.Path), len(a.Path)) })

	return fitting
}

// Resolve returns the first key [Keychain.For] a target.
func (keys Keychain) Resolve(target authn.Resource) (authn.Authenticator, error) {
	if fitting := keys.For(target); len(fitting) > 0 {
		return authn.FromConfig(fitting[0].Auth), nil
	}

	return authn.Anonymous, nil
}

// Values returns all that must be kept out of a log.
func (keys Keychain) Values() (values []string) {
	for _, key := range keys {
		values = append(values, key.Auth.Password, key.Auth.Auth, key.Auth.IdentityToken, key.Auth.RegistryToken)
	}

	return slices.DeleteFunc(values, func(value string) bool { return value == "" })
}

// Within returns the keys that open a fence's registry, each confined to what the fence leaves open there.
func (keys Keychain) Within(fence Fence) (confined Keychain) {
	for _, host := range fence.Hosts {
		for _, open := range fence.Open {
			for _, key := range keys {
				if key.opens(host, open) {
					confined = append(confined, Key{Registry: strings.ToLower(host), Path: open, Auth: key.Auth})
				}
			}
		}
	}

	return confined
}
