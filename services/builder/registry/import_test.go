package registry_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	imagev1 "github.com/openshift/api/image/v1"
	"github.com/tidwall/gjson"
	corev1 "k8s.io/api/core/v1"

	"github.com/decklog/decklog/services/builder/registry"
	"github.com/decklog/decklog/services/builder/registry/registrytest"
)

func TestAnImageIsDescribedByItsDigest(t *testing.T) {
	t.Parallel()

	server := registrytest.New(t)
	digest, repository := server.Push("team/app:latest", "1.0"), server.Host+"/team/app"
	client := registry.New(registry.Config{Insecure: []string{server.Host}, Guard: mockNetwork(t)})

	for _, pullSpec := range []string{repository, repository + ":latest", repository + "@" + digest, repository + ":x@" + digest} {
		image, err := client.Describe(t.Context(), nil, pullSpec)
		if err != nil {
			t.Fatal(err)
		}

		metadata := gjson.GetBytes(image.DockerImageMetadata.Raw, `[Architecture,Config.Env.0,Config.User,Config.ExposedPorts]`).Raw
		if image.Name != digest || image.DockerImageReference != repository+"@"+digest || len(image.DockerImageLayers) != 1 ||
			metadata != `["amd64","VERSION=1.0","1001",{"8080/tcp":{}}]` {
			t.Errorf("%s is %+v, with %s", pullSpec, image, metadata)
		}
	}

	attempt{policy: insecure}.fails(t, repository+":2.0", "no such image")
	attempt{policy: insecure}.fails(t, repository+"@abc", "takes only")
}

func TestAListIsKeptOrNarrowedToOnePlatform(t *testing.T) {
	t.Parallel()

	server := registrytest.New(t)
	digests, from := server.PushList("team/app:1", "s390x", "riscv64"), server.Host+"/team/app:1"
	narrowing := attempt{policy: insecure, terms: registry.Terms{Architecture: "riscv64"}}

	narrowing.finds(t, from, digests[2])
	attempt{policy: insecure, terms: registry.Terms{Architecture: "mips"}}.finds(t, from, digests[1])

	narrowing.policy.ImportMode = imagev1.ImportModePreserveOriginal

	list := narrowing.finds(t, from, digests[0])
	if entries := list.DockerImageManifests; len(entries) != 2 || entries[1].Digest != digests[2] ||
		gjson.GetBytes(list.DockerImageMetadata.Raw, "Architecture").Str != "riscv64" {
		t.Errorf("the list is %+v", list)
	}
}

func TestARepositoryGivesItsNewestTags(t *testing.T) {
	t.Parallel()

	server := registrytest.New(t)
	for _, tag := range []string{"edge", "latest", "v2", "sha256-" + strings.Repeat("0", 64) + ".sig"} {
		server.Push("team/app:"+tag, "any")
	}

	for minor := range 50 {
		server.Push(fmt.Sprintf("team/app:1.%d", minor), "any")
	}

	all := func(repository string) *imagev1.RepositoryImportStatus {
		return attempt{}.run(t, &imagev1.ImageStreamImportSpec{Repository: &imagev1.RepositoryImportSpec{
			From: corev1.ObjectReference{Name: server.Host + repository}, ImportPolicy: insecure,
		}}).Repository
	}

	var tags []string

	status := all("/team/app")
	for _, found := range status.Images {
		if found.Image != nil {
			tags = append(tags, found.Tag)
		}
	}

	if len(tags) != 50 || !slices.Equal(tags[:4], []string{"latest", "v2", "1.49", "1.48"}) ||
		!slices.Equal(status.AdditionalTags, []string{"1.1", "1.0", "edge"}) {
		t.Errorf("imported %v, and left %v", tags, status.AdditionalTags)
	}

	if missing := all("/team/none").Status; missing.Code != 404 {
		t.Errorf("a missing repository gives %+v", missing)
	}
}

func TestEachKeyThatFitsIsTried(t *testing.T) {
	t.Parallel()

	server := registrytest.New(t)
	digest, from := server.Push("private/app:1", "1"), server.Host+"/private/app:1"
	stale, good := login(server.Host, "stale"), login("http://"+server.Host+"/v2/", registrytest.Password)

	attempt{policy: insecure}.fails(t, from, "denies access")
	attempt{policy: insecure, keys: keysOf(t, stale)}.fails(t, from, "denies access")
	attempt{policy: insecure, keys: keysOf(t, stale, good)}.finds(t, from, digest)
}

func TestAKeyFitsItsOwnPlaceOnly(t *testing.T) {
	t.Parallel()

	for _, c := range []struct {
		place, repository string
		fits              bool
	}{
		{"https://index.docker.io/v1/", "ruby", true},
		{"docker.io/team", "team/app", true},
		{"Registry.test", "registry.test/app", true},
		{"*.registry.test", "eu.registry.test/app", true},
		{"*.registry.test", "eu.other.registry.test/app", false},
		{"registry.*", "registry.test:5000/app", false},
		{"registry.test", "registry.test:5000/app", false},
		{"registry.test:5000", "registry.test.5000/app", false},
		{"registry.test", "registry.test.other.test/app", false},
		{"registry.test/team", "registry.test/team-b/app", false},
		{"", "ruby", false},
	} {
		repository, err := name.NewRepository(c.repository)
		if err != nil {
			t.Fatal(err)
		}

		if fits := len(keysOf(t, login(c.place, "x")).For(repository)) > 0; fits != c.fits {
			t.Errorf("a key for %q fits %s: %v", c.place, c.repository, fits)
		}
	}
}

func TestAMalformedSecretIsNamedAndNotQuoted(t *testing.T) {
	t.Parallel()

	broken := &corev1.Secret{Data: map[string][]byte{corev1.DockerConfigKey: []byte(`{"a.test":{"auth":"` + secretWords + `"}}`)}}
	broken.Name = "broken"
	older := &corev1.Secret{Data: map[string][]byte{corev1.DockerConfigKey: []byte(`{"b.test":{"username":"u","password":"p"}}`)}}

	keys, err := registry.KeysOf(broken, older, &corev1.Secret{})
	if err == nil || !strings.Contains(err.Error(), `"broken"`) || strings.Contains(err.Error(), secretWords) ||
		len(keys) != 1 || !slices.Contains(keys.Values(), "p") {
		t.Errorf("got %v and %v", keys, err)
	}
}
