package core_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/projections/enginetest"
)

func TestSecretsAreSealed(t *testing.T) {
	world := newWorld(t)
	world.Must(world.Create("secrets", "default", "metadata: {name: a}"))

	if !world.Log[len(world.Log)-1].Sealed {
		t.Error("the event is not marked for sealing")
	}
}

func TestRepliesQuoteNoSecretValue(t *testing.T) {
	// All digits, so that it can also be sent as a number by mistake.
	const value = "9081726354"

	world, key := newWorld(t), events.Key{Resource: "secrets", Namespace: "default", Name: "a"}
	body := func(content string) string {
		return "{apiVersion: v1, kind: Secret, metadata: {name: a}, " + strings.ReplaceAll(content, "VALUE", value) + "}"
	}
	check := func(request string, result enginetest.Result) {
		t.Helper()

		reply := fmt.Sprint(result.Refusal, result.Warnings)

		if result.Err == nil && len(result.Warnings) == 0 {
			t.Errorf("%s met no complaint", request)
		}

		if strings.Contains(reply, value) || strings.Contains(reply, base64.StdEncoding.EncodeToString([]byte(value))) {
			t.Errorf("%s was answered with the value: %s", request, reply)
		}
	}

	for _, content := range []string{
		`stringData: {"bad key": "VALUE"}`,
		`data: {pin: "VALUE!"}`,
		`stringData: {pin: VALUE}`,
		`data: {pin: [VALUE]}`,
		`type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: "VALUE"}`,
		`type: kubernetes.io/tls, stringData: {tls.crt: "-----BEGIN VALUE-----\n-----END VALUE-----\n", tls.key: "VALUE"}`,
	} {
		check("creating "+content, world.Create(key.Resource, key.Namespace, body(content)))
		world.Delete(key)
		check("applying "+content, world.Apply(key, "mate", body(content)))
		world.Delete(key)
	}

	world.Must(world.Apply(key, "mate", body(`immutable: true, stringData: {pin: "VALUE"}`)))
	check("changing an immutable value", world.Patch(key, `{"stringData":{"pin":"`+value+`0"}}`))
	check("patching in a number", world.Patch(key, `{"stringData":{"pin":`+value+`}}`))
}

func TestDataIsLimitedToOneMebibyte(t *testing.T) {
	world := newWorld(t)

	for resource, content := range map[string]string{"configmaps": "data", "secrets": "stringData"} {
		create := func(extra string) error {
			return world.Create(resource, "default", fmt.Sprintf(`{"metadata":{"generateName":"a"},%q:{"a":%q,"b":%q}}`,
				content, strings.Repeat("x", 1<<20), extra)).Err
		}

		if err := create(""); err != nil {
			t.Errorf("%s at the limit: %v", resource, err)
		}

		if err := create("x"); !apierrors.IsInvalid(err) {
			t.Errorf("%s over the limit gave %v, want 422", resource, err)
		}
	}
}
