package route_test

import (
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	routev1 "github.com/openshift/api/route/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/cert"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/catalog"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/openshift/route"
	"github.com/decklog/decklog/projections/enginetest"
)

const host = "shop.example.com"

var shop = events.Key{Resource: route.Routes, Namespace: "default", Name: "shop"}

// keyPair returns a chain of certificates that were issued an hour ago, and the key of the first.
func keyPair(t *testing.T, host string, lifetime time.Duration) (certificate, key string) {
	t.Helper()

	chain, private, err := cert.GenerateSelfSignedCertKeyWithOptions(cert.SelfSignedCertKeyOptions{Host: host, MaxAge: lifetime})
	if err != nil {
		t.Fatal(err)
	}

	return string(chain), string(private)
}

func with(config routev1.TLSConfig) string {
	encoded, _ := document.Encode(config)

	return fmt.Sprintf(`{"metadata":{"name":"shop"},"spec":{"host":%q,"to":{"name":"web"},"tls":%s}}`, host, encoded)
}

func TestUnusablePEMIsRefusedAndNeverQuoted(t *testing.T) {
	t.Parallel()

	certificate, key := keyPair(t, host, 2*time.Hour)
	_, otherKey := keyPair(t, host, 2*time.Hour)
	block := func(kind string, size int) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: make([]byte, size)}))
	}
	world := enginetest.New(t, catalog.New())

	for want, config := range map[string]routev1.TLSConfig{
		"spec.tls.key: Invalid value: must be the RSA":             {Certificate: certificate, Key: otherKey},
		"spec.tls.key: Invalid value: has a backslash":             {Certificate: certificate, Key: strings.ReplaceAll(key, "\n", `\n`)},
		"spec.tls.key: Invalid value: must be in PEM form":         {Certificate: certificate, Key: key[:len(key)/2]},
		"spec.tls.key: Invalid value: must hold exactly one":       {Certificate: certificate, Key: key + otherKey},
		"spec.tls.key: Invalid value: must not be encrypted":       {Certificate: certificate, Key: block("ENCRYPTED PRIVATE KEY", 9)},
		"spec.tls.key: Invalid value: must be no larger":           {Certificate: certificate, Key: block("PRIVATE KEY", 6000)},
		"spec.tls.key: Required":                                   {Certificate: certificate},
		"spec.tls.key: Forbidden":                                  {Termination: "passthrough", Certificate: certificate, Key: key},
		"spec.tls.certificate: Required":                           {Key: key},
		"spec.tls.certificate: Invalid value: holds a private key": {Certificate: certificate + key, Key: key},
		"spec.tls.certificate: Invalid value: must be in PEM form": {Certificate: certificate + key[:len(key)/2], Key: key},
		"spec.tls.caCertificate: Invalid value: block 3":           {CACertificate: certificate + block("CERTIFICATE", 9)},
		"spec.tls.destinationCACertificate: Invalid":               {DestinationCACertificate: "none"},
		"spec.tls.destinationCACertificate: Forbidden":             {Termination: "edge", DestinationCACertificate: certificate},
		"spec.tls.externalCertificate: Forbidden": {
			Certificate: certificate, Key: key, ExternalCertificate: &routev1.LocalObjectReference{Name: "a"},
		},
	} {
		reply := fmt.Sprint(world.Create(route.Routes, "default", with(config)).Refusal)

		if !strings.Contains(reply, want) || strings.Contains(reply, "MII") {
			t.Errorf("want %q and no PEM, got %s", want, reply)
		}
	}
}

func TestAPatchThatDoesNotApplyIsNotQuoted(t *testing.T) {
	t.Parallel()

	world := enginetest.New(t, catalog.New())
	world.Must(world.Create(route.Routes, "default", with(routev1.TLSConfig{})))

	result := world.Do(events.Command{
		Action: events.Patch, Target: shop, MediaType: string(types.StrategicMergePatchType),
		Payload: []byte(`{"spec":{"tls":{"$patch":"mistyped","key":"first line\nhush"}}}`),
	})
	if reply := fmt.Sprint(result.Refusal); !strings.Contains(reply, "mistyped") || strings.Contains(reply, "hush") {
		t.Errorf("want the cause and not the key, got %s", reply)
	}
}

func TestACertificateThatClientsWillRefuseGetsAWarning(t *testing.T) {
	t.Parallel()

	certificate, key := keyPair(t, "other.example.com", time.Minute)
	result := enginetest.New(t, catalog.New()).Create(route.Routes, "default", with(routev1.TLSConfig{Certificate: certificate, Key: key}))

	if got := strings.Join(result.Warnings, "; "); result.Err != nil || !strings.Contains(got, "expired at") ||
		!strings.Contains(got, "not for the host "+host) {
		t.Errorf("got %v, and the warnings %q", result.Err, got)
	}
}

func TestAVersionIsSealedWhileItHoldsAKey(t *testing.T) {
	t.Parallel()

	certificate, key := keyPair(t, host, 2*time.Hour)
	secured := with(routev1.TLSConfig{Certificate: certificate, Key: key, DestinationCACertificate: certificate})
	world := enginetest.New(t, catalog.New())
	start := len(world.Log)

	world.Must(world.Create(route.Routes, "default", with(routev1.TLSConfig{})))

	if result := world.Replace(shop, secured); result.Err != nil || result.Warnings != nil {
		t.Fatalf("got %v, and the warnings %q", result.Err, result.Warnings)
	}

	world.Must(world.Patch(shop, fmt.Sprintf(`{"spec":{"tls":null},"metadata":{"annotations":{`+
		`"kubectl.kubernetes.io/last-applied-configuration":%q,"kubernetes.io/change-cause":%q}}}`, secured, key)))
	world.Must(world.Patch(shop, `{"metadata":{"annotations":null}}`))

	sealed := make([]bool, 0, len(world.Log))

	for _, event := range world.Log[start:] {
		if sealed = append(sealed, event.Sealed); event.Reason != "" {
			t.Errorf("the reason, which is stored in the clear, is %q", event.Reason)
		}
	}

	if want := []bool{false, true, true, false}; !slices.Equal(sealed, want) {
		t.Errorf("sealed: got %v, want %v", sealed, want)
	}
}

func TestOnlyTheLegacyPathForcesTheKindOfTheBackend(t *testing.T) {
	t.Parallel()

	world := enginetest.New(t, catalog.New())
	command := events.Command{
		Action: events.Create, Target: events.Key{Resource: route.Routes, Namespace: "default"},
		Payload: []byte(`{"metadata":{"name":"shop"},"spec":{"to":{"kind":"Pod","name":"web"}}}`),
	}

	if world.Do(command).Err == nil {
		t.Error("a route to a Pod was accepted")
	}

	command.Legacy = true
	world.Must(world.Do(command))

	if got := world.Get(shop).Get("spec.to.kind").Str; got != "Service" {
		t.Errorf("the backend is a %s", got)
	}
}
