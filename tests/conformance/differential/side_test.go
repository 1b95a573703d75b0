package differential

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubejson "k8s.io/apimachinery/pkg/util/json"

	"github.com/decklog/decklog/tests/servers"
)

// maxPages stops a list whose continue tokens never end.
const maxPages = 10

// side is one server's part in an episode.
type side struct {
	t          *testing.T
	server     *servers.Endpoint
	namespace  string
	collection string
	// stored is the collection as it stood after the last operation.
	stored map[string]*unstructured.Unstructured
}

// outcome is what a client learns from an operation, less what may differ between two correct servers.
type outcome struct {
	Code     int
	Warnings []string
	// Pages holds the reply's body, or one for each page of a list.
	Pages []object
}

// exchange is an operation as it went over the wire, for a failure to quote.
type exchange struct {
	request servers.Request
	reply   servers.Reply
}

func (e exchange) String() string {
	return fmt.Sprintf("%s %s %s", e.request, e.request.ContentType, e.request.Body)
}

func newSide(t *testing.T, server *servers.Endpoint, k kind, namespace string) *side {
	t.Helper()
	_, err := server.Expect(t.Context(), http.StatusCreated, servers.Request{
		Method: http.MethodPost, Path: "/api/v1/namespaces",
		Body: fmt.Appendf(nil, `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":%q}}`, namespace),
	})
	must(t, err)
	return &side{t: t, server: server, namespace: namespace, collection: k.collection(namespace)}
}

// perform sends an operation, and follows a list to its last page.
func (s *side) perform(op operation) (outcome, exchange) {
	first := s.send(op)
	result := outcome{Code: first.reply.Code, Warnings: slices.Sorted(slices.Values(first.reply.Header.Values("Warning")))}
	for page := first; len(result.Pages) < maxPages; page = s.send(op) {
		body := s.decode(page)
		token := (&unstructured.Unstructured{Object: body}).GetContinue()
		result.Pages = append(result.Pages, normalizeReply(body, s.stored))
		if token == "" {
			break
		}
		op.query = maps.Clone(op.query)
		op.query.Set("continue", token)
	}
	return result, first
}

// observe reads the whole collection again, and returns it by name for comparison.
func (s *side) observe() map[string]object {
	listing := s.send(operation{method: http.MethodGet})
	items, isList := s.decode(listing)["items"].([]any)
	if !isList {
		s.t.Fatalf("%s: got %d %s", listing, listing.reply.Code, listing.reply.Body)
	}
	stored, normalized := map[string]*unstructured.Unstructured{}, map[string]object{}
	for _, item := range objects(items) {
		raw := &unstructured.Unstructured{Object: item}
		stored[raw.GetName()] = raw.DeepCopy()
		normalized[raw.GetName()] = normalizeItem(item, s.stored)
	}
	s.stored = stored
	return normalized
}

func (s *side) send(op operation) exchange {
	path := s.collection
	if op.name != "" && op.method != http.MethodPost {
		path += "/" + op.name
	}
	if op.subresource != "" {
		path += "/" + op.subresource
	}
	if len(op.query) > 0 {
		path += "?" + strings.ReplaceAll(op.query.Encode(), url.QueryEscape(namespaceMark), s.namespace)
	}
	request := servers.Request{Method: op.method, Path: path, ContentType: op.contentType, Body: s.body(op)}
	reply, err := s.server.Do(s.t.Context(), request)
	must(s.t, err)
	return exchange{request: request, reply: reply}
}

func (s *side) body(op operation) []byte {
	if op.body == nil {
		return nil
	}
	body, current := op.body, s.stored[op.name]
	if current == nil {
		current = &unstructured.Unstructured{}
	} else if op.edit != nil {
		// The items of a list need not name their kind, so that comes from the operation's own body.
		var typed unstructured.Unstructured
		must(s.t, kubejson.Unmarshal(op.body, &typed.Object))
		current.SetGroupVersionKind(typed.GroupVersionKind())
		stored, err := current.MarshalJSON()
		must(s.t, err)
		body, err = jsonpatch.MergePatch(stored, op.edit)
		must(s.t, err)
	}
	return []byte(strings.NewReplacer(
		namespaceMark, s.namespace,
		uidMark, cmp.Or(string(current.GetUID()), strangerUID),
		versionMark, cmp.Or(current.GetResourceVersion(), staleVersion),
	).Replace(string(body)))
}

func (s *side) decode(e exchange) object {
	var body object
	if err := kubejson.Unmarshal(e.reply.Body, &body); err != nil {
		s.t.Fatalf("%s: got %d %s: %v", e, e.reply.Code, e.reply.Body, err)
	}
	return body
}
