package overload

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

const (
	deployments = "/apis/apps/v1/namespaces/default/deployments"
	argoCreate  = "POST /application.ApplicationService/Create"
	harnessOrgs = "POST /ng/api/organizations?accountIdentifier=acct"

	asYAML      = "Content-Type: application/yaml"
	asGRPC      = "Content-Type: application/grpc"
	asJSONPatch = "Content-Type: application/json-patch+json"
	asStrategic = "Content-Type: application/strategic-merge-patch+json"

	podTemplate = `"template":{"metadata":{"labels":{"a":"b"}},"spec":{"containers":[{"name":"web","image":"web"}]}}`
)

// readers has a route that reads JSON for each dialect.
var readers = []string{
	"POST " + configMaps, "POST /oapi/v1/imagestreams", "POST /api/v1/applications", harnessOrgs, "POST /api/v1/session",
	"POST /login/v1/tokens", "POST /apis/build.openshift.io/v1/namespaces/default/buildconfigs/web/webhooks/secret/generic",
}

// input is a request that must be refused, in words that name the cause.
type input struct {
	what, line string
	body       io.Reader
	words      string
	headers    []string
}

func text(what, line, body, words string, headers ...string) input {
	return input{what, line, strings.NewReader(body), words, headers}
}

// endless is a body of spaces.
type endless struct{}

func (endless) Read(into []byte) (int, error) {
	return copy(into, bytes.Repeat([]byte(" "), len(into))), nil
}

func TestBadInputIsRefusedUnderAMemoryCap(t *testing.T) {
	s := start(t)
	s.noisy.expect(t, http.StatusCreated, "POST "+deployments,
		`{"metadata":{"name":"web"},"spec":{"selector":{"matchLabels":{"a":"b"}},`+podTemplate+`}}`)
	s.noisy.expect(t, http.StatusCreated, "POST /apis/build.openshift.io/v1/namespaces/default/buildconfigs",
		`{"metadata":{"name":"web"},"spec":{"source":{"dockerfile":"FROM scratch"},"strategy":{"dockerStrategy":{}},
		"triggers":[{"type":"Generic","generic":{"secret":"secret"}}]}}`)
	s.noisy.expect(t, http.StatusOK, "POST /api/v1/applications", `{"metadata":{"name":"shop"},"spec":{"project":"default",
		"source":{"repoURL":"https://git.example.com/shop","path":"."},"destination":{"server":"https://kubernetes.default.svc"}}}`)

	slow := make(chan struct{})
	go func() {
		defer close(slow)
		never, _ := io.Pipe()
		s.refuse(t, input{"a body that never comes", "POST " + configMaps, never, "too slowly", nil})
	}()
	for _, inputs := range [][]input{inEveryDialect(t), documents(), selectors(), patches()} {
		for _, bad := range inputs {
			s.refuse(t, bad)
		}
	}
	<-slow
	s.serveQuiet(t)
	s.expectPeak(t, 512)
}

func (s *scene) refuse(t *testing.T, bad input) {
	t.Helper()
	began := time.Now()
	got := s.noisy.send(t.Context(), bad.line, bad.body, bad.headers...)
	said := string(got.Body) + got.Header.Get("Grpc-Message") + got.Header.Get("Warning")
	t.Logf("%6d ms  %d  %s: %.70s", time.Since(began).Milliseconds(), got.Code, bad.what, bad.line)
	if refused := got.Code/100 == 4 || got.Header.Get("Grpc-Message") != ""; !refused || !strings.Contains(said, bad.words) {
		t.Errorf("%s: got %.400s, want a refusal that says %q", bad.what, said, bad.words)
	}
}

func inEveryDialect(t *testing.T) (inputs []input) {
	t.Helper()
	var member bytes.Buffer
	compressor := gzip.NewWriter(&member)
	_, err := compressor.Write(make([]byte, 16<<20))
	must(t, err)
	must(t, compressor.Close())
	bomb := strings.Repeat(member.String(), 128) // 2 GiB
	frame := string(binary.BigEndian.AppendUint32([]byte{1}, uint32(len(bomb)))) + bomb
	deep := `{"metadata":{"name":"deep"},"spec":{"source":{"helm":{"valuesObject":` + strings.Repeat(`{"a":`, 500_000)

	for _, line := range append([]string{"POST /history/v1/restore"}, readers...) {
		inputs = append(inputs, input{"an endless body", line, endless{}, "limit is", nil},
			text("a compressed bomb", line, bomb, "cannot be compressed", "Content-Encoding: gzip"))
	}
	for _, line := range readers[:len(readers)-1] { // A generic webhook passes over a body that it cannot read.
		inputs = append(inputs, text("deep nesting", line, deep, ""))
	}
	return append(inputs,
		input{"an endless body", argoCreate, endless{}, "limit is", []string{asGRPC}},
		text("a compressed bomb", argoCreate, frame, "once inflated", asGRPC, "Grpc-Encoding: gzip"),
		input{"an endless form", "POST /oauth/token", endless{}, "", []string{"Content-Type: application/x-www-form-urlencoded"}},
	)
}

func documents() []input {
	var aliases strings.Builder
	aliases.WriteString("a0: &a0 [" + strings.Repeat("x, ", 8) + "x]\n")
	for i := range 30 {
		fmt.Fprintf(&aliases, "a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	// A Deployment's spec, its template, that one's spec, and there a million empty containers.
	message := bytes.Repeat([]byte{2<<3 | 2, 0}, 1_500_000)
	for _, field := range []protowire.Number{2, 3, 2, 2} {
		message = protowire.AppendBytes(protowire.AppendTag(nil, field, protowire.BytesType), message)
	}
	wide := "[" + strings.Repeat("{},", 45_000) + "{}]"
	template := fmt.Sprintf(`{"metadata":{"name":"t"},"parameters":[{"name":"A","value":%q}],
		"objects":[{"apiVersion":"v1","kind":"ConfigMap","data":{"a":%q}}]}`, strings.Repeat("x", 1e6), strings.Repeat("${A}", 1e5))
	return []input{
		text("an alias bomb", "POST "+configMaps, aliases.String(), "aliases", asYAML),
		text("an alias bomb", "POST /oapi/v1/imagestreams", aliases.String(), "aliases", asYAML),
		text("an alias bomb", "DELETE "+deployments+"/web", aliases.String(), "aliases", asYAML),
		text("an alias bomb", "PATCH "+deployments+"/web?fieldManager=m", aliases.String(), "aliases", "Content-Type: application/apply-patch+yaml"),
		text("deep YAML", "POST "+configMaps, "a: "+strings.Repeat("[", 3e6), "", asYAML),
		text("dense YAML", "POST "+configMaps, "a: ["+strings.Repeat("a,", 1_500_000)+"]", "values", asYAML),
		text("dense JSON", "POST "+deployments, `{"metadata":{"name":"dense"},"spec":{"template":{"spec":{"containers":[`+
			strings.Repeat(`{"env":`+wide+`},`, 20)+`{}]}}}}`, "values"),
		text("dense protobuf", "POST "+deployments, "k8s\x00"+string(message), "messages",
			"Content-Type: application/vnd.kubernetes.protobuf"),
		text("dense JSON", "POST /api/v1/applications", `{"metadata":{"name":"dense"},"spec":{"sources":[`+
			strings.Repeat("{},", 1e6)+`{}]}}`, ""),
		text("a template that multiplies", "POST /oapi/v1/namespaces/default/processedtemplates", template, ""),
	}
}

func selectors() (inputs []input) {
	for _, line := range []string{
		"GET " + configMaps + "?labelSelector=", "GET " + configMaps + "?watch=true&labelSelector=",
		"DELETE " + configMaps + "?labelSelector=", "GET /oapi/v1/builds?labelSelector=", "GET /api/v1/applications?selector=",
	} {
		inputs = append(inputs,
			text("a long selector", line+url.QueryEscape("a in ("+strings.Repeat("value,", 10_000)+"b)"), "", "a selector may take"),
			text("a selector of many terms", line+strings.Repeat("a,", 1000)+"a", "", "requirements"))
	}
	return inputs
}

func patches() []input {
	doubling, variables := make([]string, 0, 40), make([]string, 0, 40_000)
	for i := range 40 {
		doubling = append(doubling, fmt.Sprintf(`{"op":"copy","from":"/spec","path":"/spec/c%d"}`, i))
	}
	for i := range 40_000 {
		variables = append(variables, fmt.Sprintf(`{"name":"V%d"}`, i))
	}
	copies := "[" + strings.Join(doubling, ",") + "]"
	return []input{
		text("a patch that doubles", "PATCH "+deployments+"/web", copies, "copy", asJSONPatch),
		text("a patch that doubles", "PATCH /api/v1/applications/shop", fmt.Sprintf(`{"patch":%q,"patchType":"json"}`, copies), "copy"),
		text("a patch of many operations", "PATCH "+deployments+"/web",
			"["+strings.Repeat(`{"op":"test","path":""},`, 20_000)+"{}]", "operations", asJSONPatch),
		text("a patch of a deep value", "PATCH "+deployments+"/web", fmt.Sprintf(
			`[{"op":"add","path":"/a","value":%s%q%s},{"op":"remove","path":%q}]`, strings.Repeat(`{"a":`, 5000),
			strings.Repeat("x", 2e6), strings.Repeat("}", 5000), strings.Repeat("/a", 5000)), "too much work", asJSONPatch),
		text("a patch that copies into the depths", "PATCH "+deployments+"/web", "["+strings.Join(doubling[:10], ",")+
			fmt.Sprintf(`,{"op":"add","path":"/a","value":%s0%s},{"op":"move","from":"/spec","path":%[3]q},{"op":"remove","path":%[3]q}]`,
				strings.Repeat(`{"a":`, 500), strings.Repeat("}", 500), strings.Repeat("/a", 500)), "too much work", asJSONPatch),
		text("a patch that shifts a long list", "PATCH "+deployments+"/web", `[{"op":"add","path":"/a","value":[`+
			strings.Repeat("0,", 200_000)+"0]}"+strings.Repeat(`,{"op":"remove","path":"/a/0"}`, 9000)+"]", "too much work", asJSONPatch),
		text("a long list to merge", "PATCH "+deployments+"/web", `{"spec":{"template":{"spec":{"containers":[
			{"name":"web","env":[{"name":"A"}]},{"name":"web","env":[`+strings.Join(variables, ",")+`]}]}}}}`, "entries", asStrategic),
	}
}
