package oapi

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// operation is an entry of operations.json.
type operation struct {
	Method       string   `json:"method"`
	Path         string   `json:"path"`
	BodyType     string   `json:"bodyType"`
	ResponseType string   `json:"responseType"`
	Consumes     []string `json:"consumes"`
}

const inNamespace = "/namespaces/{namespace}"

func (op operation) title() string {
	return op.Method + strings.ReplaceAll(strings.TrimPrefix(op.Path, prefix), "/", " ")
}

// at returns the operation's own path, in the scene's project, for an object of a name.
func (op operation) at(name string) string {
	return strings.NewReplacer("{namespace}", "$project", "{name}", name).Replace(strings.TrimPrefix(op.Path, prefix))
}

// on returns it for the object that is at another path.
func (op operation) on(path string) string {
	return op.at(path[strings.LastIndex(path, "/")+1:])
}

func (op operation) isInNamespace() bool { return strings.Contains(op.Path, inNamespace) }

// exercise runs the operation's own check if it has one, and otherwise that of its verb.
func (op operation) exercise(s *scene) {
	short := strings.Replace(strings.TrimPrefix(op.Path, prefix), inNamespace, "", 1)
	if check := special[op.Method+" "+short]; check != nil {
		check(s, op)
		return
	}
	for plural := range resources {
		if check := verbs[op.Method+" "+strings.Replace(short+"/", "/"+plural+"/", "/*/", 1)]; check != nil {
			check(s, op, plural)
			return
		}
	}
	s.t.Fatal("this operation has no check")
}

var verbs = map[string]func(s *scene, op operation, plural string){
	"POST /*/":             (*scene).checkCreate,
	"GET /*/":              (*scene).checkList,
	"GET /*/{name}/":       (*scene).checkGet,
	"PUT /*/{name}/":       (*scene).checkReplace,
	"PATCH /*/{name}/":     (*scene).checkPatch,
	"DELETE /*/{name}/":    (*scene).checkDelete,
	"GET /watch/*/":        (*scene).checkWatch,
	"GET /watch/*/{name}/": (*scene).checkWatch,
}

// identity is the pattern of an object, whatever has been done to it since.
func identity(o object) object {
	return object{"kind": o["kind"], "apiVersion": "v1", "metadata": object{
		"name": at(o, "metadata.name"), "namespace": at(o, "metadata.namespace"), "uid": at(o, "metadata.uid"),
	}}
}

func isSame(a, b object) bool { return mismatches("", a, identity(b)) == nil }

func (s *scene) checkCreate(op operation, plural string) {
	sent := s.sample(plural, 0)
	path := collection(plural) + "/" + text(sent, "metadata.name")
	s.expect(http.StatusNotFound, http.MethodGet, path, nil)
	created := s.post(op.at(""), sent)
	s.expectEqual(plural, created, sent)
	s.includes(op.ResponseType, s.get(path), identity(created))
	s.expect(http.StatusConflict, http.MethodPost, op.at(""), sent)
}

func (s *scene) checkGet(op operation, plural string) {
	path, created := s.create(plural)
	got := s.get(op.on(path))
	s.includes(op.ResponseType, got, identity(created))
	s.holds(op.ResponseType, got, `{kind: `+resources[plural].kind+`, metadata: {resourceVersion: '~\d+'}}`)
	s.includes(op.ResponseType, s.get(strings.TrimPrefix(text(got, "metadata.selfLink"), prefix)), identity(created))
	s.holds("v1.Status", s.expect(http.StatusNotFound, http.MethodGet, op.at("corp:absent"), nil),
		`{kind: Status, apiVersion: v1, status: Failure, reason: NotFound, code: 404}`)
}

func (s *scene) checkList(op operation, plural string) {
	_, ours := s.create(plural)
	_, theirs := newScene(s.t, s.server, s.proof).create(plural)
	lists := func(query string, wanted object) bool {
		for _, item := range objectsAt(s.get(op.at("")+query), "items") {
			if isSame(item, wanted) {
				return true
			}
		}
		return false
	}
	if !lists("", ours) || lists("", theirs) == op.isInNamespace() {
		s.t.Errorf("listed ours: %t; listed another project's: %t", lists("", ours), lists("", theirs))
	}
	if lists("?labelSelector=absent", ours) || !lists("?labelSelector=!absent", ours) {
		s.t.Error("labelSelector has no effect")
	}

	selector := "metadata.name=" + text(ours, "metadata.name") + ",metadata.namespace=" + text(ours, "metadata.namespace")
	want := s.parse(`{kind: ` + resources[plural].kind + `List, apiVersion: v1,
		metadata: {selfLink: "` + prefix + op.at("") + `", resourceVersion: '~\d+'}}`)
	want["items"] = []any{identity(ours)}
	s.includes(op.ResponseType, s.get(op.at("")+"?fieldSelector="+url.QueryEscape(selector)), want)
}

func (s *scene) checkReplace(op operation, plural string) {
	path, created := s.create(plural)
	s.expectChange(plural, s.replace(op.on(path), func(current object) { merge(current, s.change(plural, current)) }))
	s.expectChange(plural, s.get(path))
	s.expect(http.StatusConflict, http.MethodPut, op.on(path), created)
}

func (s *scene) checkPatch(op operation, plural string) {
	path, _ := s.create(plural)
	if len(op.Consumes) != 3 {
		s.t.Errorf("the reference lists %v, want three types of patch", op.Consumes)
	}
	for _, mediaType := range op.Consumes {
		var patch any = s.change(plural, s.get(path))
		if mediaType == "application/json-patch+json" {
			patch = asJSONPatch("", patch)
		}
		s.expectChange(plural, s.patch(op.on(path), mediaType, patch))
		s.expectChange(plural, s.get(path))
	}
}

func (s *scene) checkDelete(op operation, plural string) {
	path, created := s.create(plural)
	var options any
	if op.BodyType != "" {
		options = s.parse(`{kind: DeleteOptions, apiVersion: v1, gracePeriodSeconds: 0}`)
		s.proof.record(op.BodyType, options)
	}
	reply := s.expect(http.StatusOK, http.MethodDelete, op.on(path), options)
	if plural == "templates" {
		s.includes("v1.Template", reply, identity(created))
	} else {
		s.holds(op.ResponseType, reply, success)
	}
	if plural == "projects" { // it goes once it is empty
		s.await(http.StatusNotFound, path)
	}
	s.expect(http.StatusNotFound, http.MethodGet, path, nil)
}

const success = `{kind: Status, apiVersion: v1, status: Success}`

// checkWatch follows an object that was there before the watch began, through a change and its deletion.
func (s *scene) checkWatch(op operation, plural string) {
	r, byName := resources[plural], strings.HasSuffix(op.Path, "{name}")
	path, ours := s.create(plural)
	next := s.watch(op.on(path))
	await := func(eventType string, wanted object, done func(object) bool) object {
		for {
			event := next()
			about := event["object"].(object)
			if byName && !isSame(about, ours) || op.isInNamespace() && text(about, "metadata.namespace") != s.values["project"] {
				s.t.Fatalf("an event is about another object: %v", event)
			}
			if event["type"] == eventType && isSame(about, wanted) && (done == nil || done(about)) {
				s.includes(op.ResponseType, event, object{"type": eventType, "object": identity(wanted)})
				return about
			}
		}
	}
	await("ADDED", ours, nil)

	if !r.standing {
		if r.members == "" {
			s.sibling().create(plural)
		}
		if _, theirs := newScene(s.t, s.server, s.proof).create(plural); !byName && !op.isInNamespace() {
			await("ADDED", theirs, nil)
		}
	}
	if r.change != "" {
		s.patch(path, mergeType, s.change(plural, s.get(path)))
		s.expectChange(plural, await("MODIFIED", ours, func(o object) bool { return mentions(o, s.values["word"]) }))
	}
	if !r.standing {
		s.expect(http.StatusOK, http.MethodDelete, path, nil)
		await("DELETED", ours, nil)
	}
}

func mentions(value any, word string) bool {
	return strings.Contains(fmt.Sprint(value), word)
}

// merge applies a merge patch that removes nothing.
func merge(target, patch object) {
	for key, value := range patch {
		inner, isObject := value.(object)
		if existing, present := target[key].(object); isObject && present {
			merge(existing, inner)
		} else {
			target[key] = value
		}
	}
}

// asJSONPatch turns a merge patch into the additions that do the same.
func asJSONPatch(pointer string, patch any) (steps []object) {
	fields, isObject := patch.(object)
	if !isObject {
		return []object{{"op": "add", "path": pointer, "value": patch}}
	}
	for key, value := range fields {
		steps = append(steps, asJSONPatch(pointer+"/"+strings.ReplaceAll(key, "/", "~1"), value)...)
	}
	return steps
}
