package differential

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"sigs.k8s.io/yaml"
)

// Marks stand for what differs between the servers or the episodes. Each side fills in its own.
const (
	namespaceMark = "$NAMESPACE"
	uidMark       = "$UID"
	versionMark   = "$VERSION"
)

const (
	jsonType      = "application/json"
	yamlType      = "application/yaml"
	mergeType     = "application/merge-patch+json"
	strategicType = "application/strategic-merge-patch+json"
	jsonPatchType = "application/json-patch+json"
	applyType     = "application/apply-patch+yaml"

	// staleVersion is older than any object in a namespace that the test made.
	staleVersion = "1"
	strangerUID  = "00000000-0000-4000-8000-000000000000"
)

// operation is a request that does not depend on any reply, so that both servers can be sent the same.
type operation struct {
	method      string
	name        string // of the object meant, which a create does not put in its path
	subresource string
	query       url.Values
	contentType string
	body        []byte
	// edit, if set, is merged into the stored object to make the body, as a client reads, changes and writes.
	edit []byte
}

type generator struct {
	t      *testing.T
	random *rand.Rand
	kind   kind
	names  []string
}

// episode returns count operations. It starts with creates, so that the rest have something to work on.
func (g generator) episode(count int) []operation {
	var operations []operation
	for _, name := range g.names[1:] {
		body := g.merge(g.identity(name), g.kind.Base, pick(g, g.kind.Valid...))
		operations = append(operations, operation{method: http.MethodPost, name: name, body: body})
	}
	makers := slices.Concat(
		times(3, g.create), times(2, g.replace), times(2, g.edit), times(6, g.apply),
		times(3, g.mergePatch), times(2, g.strategicPatch), times(2, g.jsonPatch),
		times(2, g.delete), times(1, g.deleteCollection), times(1, g.get), times(2, g.list),
		times(3*min(1, len(g.kind.Statuses)), g.writeStatus),
	)
	if g.kind.Scalable {
		makers = append(makers, times(3, g.scale)...)
	}
	for len(operations) < count {
		operations = append(operations, pick(g, makers...)(pick(g, g.names...)))
	}
	return operations
}

func times(weight int, maker func(name string) operation) []func(string) operation {
	return slices.Repeat([]func(string) operation{maker}, weight)
}

func (g generator) create(name string) operation {
	return g.spell(operation{method: http.MethodPost, name: name, query: g.writeOptions(), body: g.object(name)})
}

func (g generator) replace(name string) operation {
	body := g.merge(g.object(name), g.precondition(70))
	return g.spell(operation{method: http.MethodPut, name: name, query: g.writeOptions(), body: body})
}

func (g generator) edit(name string) operation {
	return operation{method: http.MethodPut, name: name, query: g.writeOptions(), edit: g.fragment(), body: g.object(name)}
}

// apply often leaves out the base, so that managers own different parts of one object.
func (g generator) apply(name string) operation {
	body := g.object(name)
	if g.chance(30) {
		body = g.merge(g.identity(name), g.fragment())
	}
	return g.patch(name, applyType, g.merge(body, g.precondition(10)))
}

func (g generator) mergePatch(name string) operation {
	return g.patch(name, mergeType, g.combine(g.fragment(), g.precondition(15)))
}

func (g generator) strategicPatch(name string) operation {
	if g.chance(30) {
		return g.patch(name, strategicType, pick(g, g.kind.Strategic...))
	}
	return g.patch(name, strategicType, g.fragment())
}

func (g generator) jsonPatch(name string) operation {
	return g.patch(name, jsonPatchType, pick(g, g.kind.JSONPatches...))
}

func (g generator) patch(name, patchType string, body []byte) operation {
	query := g.writeOptions()
	if patchType == applyType && g.chance(97) {
		query.Set("fieldManager", g.manager())
	}
	if patchType == applyType && g.chance(35) || g.chance(2) {
		query.Set("force", "true")
	}
	return operation{method: http.MethodPatch, name: name, query: query, contentType: patchType, body: body}
}

// writeStatus sometimes aims a status at the main resource, and other fields at the status. Both should be ignored.
func (g generator) writeStatus(name string) operation {
	status := []byte(pick(g, g.kind.Statuses...))
	if g.chance(25) {
		status = g.combine(status, pick(g, g.kind.Valid...))
	}
	op := pick(g,
		g.patch(name, mergeType, status),
		g.patch(name, strategicType, status),
		g.patch(name, applyType, g.merge(g.identity(name), status)),
		operation{method: http.MethodPut, name: name, query: g.writeOptions(), edit: status, body: g.object(name)},
	)
	if g.chance(85) {
		op.subresource = "status"
	}
	return op
}

func (g generator) scale(name string) operation {
	replicas := fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, pick(g, -1, 0, 1, 2, 3, 50))
	identity := fmt.Appendf(nil, `{"apiVersion":"autoscaling/v1","kind":"Scale","metadata":{"name":%q}}`, name)
	whole := g.merge(identity, replicas, g.precondition(50))
	op := pick(g,
		g.get(name),
		g.patch(name, mergeType, replicas),
		g.patch(name, applyType, g.merge(identity, replicas)),
		operation{method: http.MethodPut, name: name, query: g.writeOptions(), body: whole},
	)
	op.subresource = "scale"
	return op
}

// delete is always in the background: the other policies hand over to a controller, whose timing is its own.
func (g generator) delete(name string) operation {
	options := []byte(`{"apiVersion":"v1","kind":"DeleteOptions","propagationPolicy":"Background"}`)
	if g.chance(40) {
		key, value := "uid", pick(g, uidMark, strangerUID)
		if g.chance(50) {
			key, value = "resourceVersion", pick(g, versionMark, staleVersion)
		}
		options = g.merge(options, fmt.Appendf(nil, `{"preconditions":{%q:%q}}`, key, value))
	}
	if g.chance(15) {
		options = g.merge(options, []byte(`{"dryRun":["All"]}`))
	}
	return operation{method: http.MethodDelete, name: name, body: options}
}

func (g generator) deleteCollection(string) operation {
	query := g.selectors(90)
	query.Set("propagationPolicy", "Background")
	if g.chance(30) {
		query.Set("dryRun", "All")
	}
	return operation{method: http.MethodDelete, query: query}
}

func (generator) get(name string) operation {
	return operation{method: http.MethodGet, name: name}
}

func (g generator) list(string) operation {
	query := g.selectors(50)
	if g.chance(50) {
		query.Set("limit", pick(g, "1", "2", "500"))
	}
	return operation{method: http.MethodGet, query: query}
}

func (g generator) selectors(percent int) url.Values {
	query := url.Values{}
	if g.chance(percent) {
		query.Set("labelSelector", pick(g,
			"tier=web", "tier!=web", "tier", "!tier", "tier in (web,db),team", "team notin (deck)", "tier in ("))
	}
	if g.chance(40) {
		query.Set("fieldSelector", pick(g, g.kind.FieldSelectors...))
	}
	return query
}

func (g generator) writeOptions() url.Values {
	query := url.Values{}
	if g.chance(70) {
		query.Set("fieldManager", g.manager())
	}
	if g.chance(12) {
		query.Set("dryRun", "All")
	}
	if g.chance(40) {
		query.Set("fieldValidation", pick(g, "Strict", "Strict", "Warn", "Ignore"))
	}
	if g.chance(2) {
		query.Set(pick(g, "dryRun", "fieldValidation"), "Perhaps")
	}
	return query
}

func (g generator) manager() string {
	return pick(g, "pipeline", "operator", "person")
}

// precondition returns, that often, a fragment that names a version or a uid, which may be wrong.
func (g generator) precondition(percent int) []byte {
	switch {
	case !g.chance(percent):
		return []byte(`{}`)
	case g.chance(15):
		return fmt.Appendf(nil, `{"metadata":{"uid":%q}}`, pick(g, uidMark, strangerUID))
	default:
		version := pick(g, versionMark, versionMark, versionMark, staleVersion)
		return fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q}}`, version)
	}
}

// spell sometimes rewrites a whole object as YAML, or gives it a field twice.
func (g generator) spell(op operation) operation {
	op.contentType = jsonType
	switch {
	case g.chance(6):
		op.body = bytes.Replace(op.body, []byte(`{`), fmt.Appendf(nil, `{"kind":%q,`, g.kind.Kind), 1)
	case g.chance(15) && !bytes.Contains(op.body, []byte(versionMark)): // unquoted, a version would be a number
		converted, err := yaml.JSONToYAML(op.body)
		must(g.t, err)
		op.body, op.contentType = converted, yamlType
	}
	return op
}

func (g generator) identity(name string) []byte {
	return fmt.Appendf(nil, `{"apiVersion":%q,"kind":%q,"metadata":{"name":%q}}`, g.kind.APIVersion, g.kind.Kind, name)
}

// object has at most one invalid fragment, since which of two faults a server names first is its own affair.
func (g generator) object(name string) []byte {
	object := g.merge(g.identity(name), g.kind.Base)
	for range g.random.IntN(3) {
		object = g.merge(object, pick(g, g.kind.Valid...))
	}
	return g.merge(object, g.fragment())
}

func (g generator) fragment() json.RawMessage {
	if g.chance(20) {
		return pick(g, g.kind.Invalid...)
	}
	return pick(g, g.kind.Valid...)
}

// merge applies fragments to an object. A null removes a field.
func (g generator) merge(object []byte, fragments ...[]byte) []byte {
	for _, fragment := range fragments {
		var err error
		object, err = jsonpatch.MergePatch(object, fragment)
		must(g.t, err)
	}
	return object
}

// combine joins two fragments into one patch. A null is kept.
func (g generator) combine(first, second []byte) []byte {
	patch, err := jsonpatch.MergeMergePatches(first, second)
	must(g.t, err)
	return patch
}

func (g generator) chance(percent int) bool {
	return g.random.IntN(100) < percent
}

func pick[Choice any](g generator, choices ...Choice) Choice {
	return choices[g.random.IntN(len(choices))]
}
