package template_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/catalog"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/openshift/template"
	"github.com/decklog/decklog/projections/enginetest"
)

func process(world *enginetest.World, body string) enginetest.Result {
	return world.Create(template.Processed, "default", body)
}

// expect compares the JSON at paths, in gjson's syntax, of a reply.
func expect(t *testing.T, result enginetest.Result, want map[string]string) {
	t.Helper()

	if result.Err != nil {
		t.Fatal(result.Err)
	}

	for path, value := range want {
		if got := gjson.GetBytes(result.Preview, path).Raw; got != value {
			t.Errorf("%s: got %s, want %s", path, got, value)
		}
	}
}

func TestProcessingFillsInEveryString(t *testing.T) {
	t.Parallel()

	world := enginetest.New(t, catalog.New())
	before := len(world.Log)

	expect(t, process(world, `
message: ${NAME} is ready
labels: {app: "${NAME}", "${NAME}/by": template}
parameters:
  - {name: NAME, value: shop, generate: expression, from: "[bad]{1}"}
  - {name: COUNT, value: "9007199254740993"}
  - {name: LIST, value: '[1, {"a": "${NAME}"}]'}
  - {name: QUOTE, value: '"} ${NAME} $1'}
  - {name: BLANK}
objects:
  - metadata: {name: "${NAME}-${NAME}", namespace: elsewhere, labels: {app: own, tier: web}}
    ${NAME}: ["${COUNT}", "${{COUNT}}", "${{LIST}}", "${{NAME}}", "x${{COUNT}}", "${QUOTE}", "${HOME} ${{HOME}}", "${BLANK}", 1.5, null]
  - metadata: {namespace: "${NAME}"}
  - {}
`), map[string]string{
		"[apiVersion,kind,message]": `["template.openshift.io/v1","Template","shop is ready"]`,
		"objects.0.metadata":        `{"labels":{"app":"shop","shop/by":"template","tier":"web"},"name":"shop-shop"}`,
		"objects.0.shop": `["9007199254740993",9007199254740993,[1,{"a":"${NAME}"}],"shop","x${{COUNT}}",` +
			`"\"} ${NAME} $1","${HOME} ${{HOME}}","",1.5,null]`,
		"objects.1.metadata.namespace": `"shop"`,
		"objects.2":                    `{"metadata":{"labels":{"app":"shop","shop/by":"template"}}}`,
	})

	if len(world.Log) != before {
		t.Error("processing wrote an event")
	}
}

func TestAGeneratedValueIsNewEachTimeAndTheSameThroughout(t *testing.T) {
	t.Parallel()

	const body = `{parameters: [{name: PIN, generate: expression, from: "[a-z]{30}", required: true}], objects: [{pin: "${PIN}"}]}`

	world := enginetest.New(t, catalog.New())
	first, second := process(world, body), process(world, body)
	pin := gjson.GetBytes(first.Preview, "parameters.0.value")
	expect(t, first, map[string]string{"objects.0.pin": pin.Raw})

	if len(pin.Str) != 30 || strings.Contains(string(second.Preview), pin.Str) {
		t.Errorf("got %s and then %s", first.Preview, second.Preview)
	}
}

func TestOnlyTheGroupPathRewritesVersions(t *testing.T) {
	t.Parallel()

	world := enginetest.New(t, catalog.New())
	command := events.Command{
		Action: events.Create, Target: events.Key{Resource: template.Processed}, MediaType: document.YAML,
		Payload: []byte(`objects: [{apiVersion: v1, kind: DeploymentConfig, spec: {template: {spec: {host: a}}}},
  {apiVersion: v1, kind: RoleBinding}, {apiVersion: v1, kind: Service}, {apiVersion: v1, kind: Ingress}, {apiVersion: x/v1, kind: Route}]`),
	}

	expect(t, world.Do(command), map[string]string{
		"objects.#.apiVersion":         `["apps.openshift.io/v1","authorization.openshift.io/v1","v1","v1","x/v1"]`,
		"objects.0.spec.template.spec": `{"nodeName":"a"}`,
	})

	command.Legacy = true
	expect(t, world.Do(command), map[string]string{
		"objects.#.apiVersion":         `["v1","v1","v1","v1","x/v1"]`,
		"objects.0.spec.template.spec": `{"host":"a"}`,
	})
}

func TestARefusalNamesItsField(t *testing.T) {
	t.Parallel()

	world := enginetest.New(t, catalog.New())
	deep := strings.Repeat("[", 200) + `"${{A}}"` + strings.Repeat("]", 200)

	for body, want := range map[string]string{
		`parameters: [{name: a-b}]`:                                                      "parameters[0].name: Invalid",
		`parameters: [{name: A}, {name: B, required: true}]`:                             "parameters[1].value: Required value: parameter B",
		`parameters: [{name: A, generate: dice}]`:                                        "parameters[0].generate: Unsupported",
		`parameters: [{name: A, generate: expression, from: "[abc]{3}"}]`:                "parameters[0].from: Invalid",
		`labels: {a: "b c"}`:                                                             "labels: Invalid",
		`{labels: {a: "${A}"}, parameters: [{name: A, value: b c}]}`:                     "labels: Invalid",
		`objects: [{}, text]`:                                                            "objects[1]: Invalid value: must be an object",
		`{labels: {a: b}, objects: [{metadata: {labels: []}}]}`:                          "objects[0].metadata.labels: Invalid",
		`objects: [{apiVersion: v1beta3, kind: Service}]`:                                "v1beta3 is not served",
		`{objects: [{a: ` + deep + `}], parameters: [{name: A, value: '` + deep + `'}]}`: "nested more than",
	} {
		if err := process(world, body).Err; !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.100s: got %v, want %s", body, err, want)
		}
	}
}

func TestATemplateCannotMultiplyItself(t *testing.T) {
	t.Parallel()

	world := enginetest.New(t, catalog.New())
	many := func(item string) string { return "[" + strings.Repeat(item+",", 20_000) + item + "]" }
	large := `"parameters":[{"name":"A","value":"[` + strings.Repeat("0,", 100_000) + `0]"}]`

	labels := make([]string, 5000)
	for i := range labels {
		labels[i] = fmt.Sprintf(`"l%d":""`, i)
	}

	for way, body := range map[string]string{
		"text":       large + `,"objects":[{"a":"` + strings.Repeat("${A}", 100_000) + `"}]`,
		"JSON":       large + `,"objects":[{"a":` + many(`"${{A}}"`) + `}]`,
		"keys":       large + `,"objects":` + many(`{"${A}":0}`),
		"message":    large + `,"message":"` + strings.Repeat("${A}", 100_000) + `"`,
		"labels":     `"labels":{` + strings.Join(labels, ",") + `},"objects":` + many(`{}`),
		"generators": `"parameters":` + many(`{"name":"A","generate":"expression","from":"[0-9]{255}[0-9]{255}","required":true}`),
		"escapes":    `"parameters":[{"name":"A","value":"` + strings.Repeat(`\u0001`, 1000) + `"}],"message":"` + strings.Repeat("${A}", 1000) + `"`,
	} {
		result := world.Do(events.Command{
			Action: events.Create, Target: events.Key{Resource: template.Processed}, Payload: []byte("{" + body + "}"),
		})
		if result.Refusal == nil || result.Refusal.Code != http.StatusRequestEntityTooLarge {
			t.Errorf("by %s: got %.200v", way, result.Err)
		}
	}
}

func TestAStoredTemplateIsSealedIfItsObjectsHoldSecrets(t *testing.T) {
	t.Parallel()

	world := enginetest.New(t, catalog.New())

	for object, want := range map[string]bool{
		`{kind: Service, spec: {}}`:                                      false,
		`{kind: Secret, stringData: {pin: "1"}}`:                         true,
		`{kind: Route, spec: {tls: {key: k}}}`:                           true,
		`{kind: BuildConfig, spec: {triggers: [{github: {secret: s}}]}}`: true,
	} {
		world.Must(world.Create(template.Templates, "default", `{metadata: {generateName: t}, objects: [{}, `+object+`]}`))

		if got := world.Log[len(world.Log)-1].Sealed; got != want {
			t.Errorf("with %s, sealed is %t", object, got)
		}
	}
}

func TestTheTableCountsParameters(t *testing.T) {
	t.Parallel()

	world := enginetest.New(t, catalog.New())
	kind := world.Registry.Must(template.Templates)

	for parameters, want := range map[string]string{
		`{name: A, value: a}`:                         "1 (all set)",
		`{name: A, value: a}, {name: B, generate: x}`: "2 (1 generated)",
		`{name: A}, {name: B, generate: x}`:           "2 (1 blank)",
	} {
		name := world.Must(world.Create(template.Templates, "default", `{metadata: {generateName: t, annotations: {description: "A shop\nand more"}}, `+
			`labels: {app: "${A}"}, objects: [{}], parameters: [`+parameters+`]}`)).GetName()

		row := make([]string, 0, len(kind.Columns))
		for _, column := range kind.Columns[1:] {
			row = append(row, fmt.Sprint(column.Cell(world.Get(kind.Key("default", name)), time.Now())))
		}

		if got := strings.Join(row, "|"); got != "A shop...|"+want+"|1" {
			t.Errorf("%s: got the row %s", parameters, got)
		}
	}
}
