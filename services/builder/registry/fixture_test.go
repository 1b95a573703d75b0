package registry_test

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"strings"
	"testing"

	imagev1 "github.com/openshift/api/image/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/services/agent/dial"
	"github.com/decklog/decklog/services/builder/registry"
	"github.com/decklog/decklog/services/builder/registry/registrytest"
)

func TestMain(m *testing.M) {
	_ = os.Setenv("NO_PROXY", "*")

	m.Run()
}

var insecure = imagev1.TagImportPolicy{Insecure: true}

// mockNetwork has every name at loopback, but for one that is link-local. It connects to nothing but loopback.
func mockNetwork(t *testing.T) *dial.Guard {
	t.Helper()

	return &dial.Guard{
		Lookup: func(_ context.Context, _, host string) ([]netip.Addr, error) {
			if host == "link-local.test" {
				return []netip.Addr{netip.MustParseAddr("169.254.0.7")}, nil
			}

			return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
		},
		Connect: func(ctx context.Context, network, address string) (net.Conn, error) {
			if !strings.HasPrefix(address, "127.0.0.1:") {
				t.Errorf("the guard let %s through", address)

				return nil, errors.ErrUnsupported
			}

			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}
}

// named gives a loopback address a name.
func named(name, host string) string { return strings.Replace(host, "127.0.0.1", name, 1) }

// attempt is an import of one image.
type attempt struct {
	config registry.Config
	keys   registry.Keychain
	terms  registry.Terms
	policy imagev1.TagImportPolicy
}

func (a attempt) run(t *testing.T, spec *imagev1.ImageStreamImportSpec) imagev1.ImageStreamImportStatus {
	t.Helper()

	a.config.Guard = mockNetwork(t)

	return registry.New(a.config).Import(t.Context(), a.keys, spec, a.terms)
}

func (a attempt) status(t *testing.T, from string) imagev1.ImageImportStatus {
	t.Helper()

	return a.run(t, &imagev1.ImageStreamImportSpec{
		Images: []imagev1.ImageImportSpec{{From: corev1.ObjectReference{Name: from}, ImportPolicy: a.policy}},
	}).Images[0]
}

func (a attempt) finds(t *testing.T, from, digest string) *imagev1.Image {
	t.Helper()

	got := a.status(t, from)
	if got.Image == nil || got.Image.Name != digest || got.Status.Status != metav1.StatusSuccess {
		t.Fatalf("%s: got %+v, want %s", from, got, digest)
	}

	return got.Image
}

// secretWords are in every reply that must not be repeated.
const secretWords = "for-the-network-only"

func (a attempt) fails(t *testing.T, from, why string) {
	t.Helper()

	got := a.status(t, from)
	if message := got.Status.Message; got.Image != nil || !strings.Contains(message, why) || strings.Contains(message, secretWords) {
		t.Errorf("%s: got %q and the image %v, want a failure with %q", from, message, got.Image != nil, why)
	}
}

func login(place, password string) *corev1.Secret {
	return &corev1.Secret{Data: map[string][]byte{corev1.DockerConfigJsonKey: registrytest.Login(place, password)}}
}

func keysOf(t *testing.T, secrets ...*corev1.Secret) registry.Keychain {
	t.Helper()

	keys, err := registry.KeysOf(secrets...)
	if err != nil {
		t.Fatal(err)
	}

	return keys
}
