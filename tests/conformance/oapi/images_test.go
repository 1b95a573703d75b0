package oapi

import "net/http"

const (
	stream   = "/namespaces/$project/imagestreams/$name"
	pullSpec = "registry.example/shop/base@$digest"
	image    = `{metadata: {name: "$digest"}, dockerImageReference: "` + pullSpec + `"}`
	mapping  = `{kind: ImageStreamMapping, apiVersion: v1, metadata: {name: $name, namespace: $project}, tag: latest, image: ` + image + `}`
	anyTime  = `'~\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ'`
)

func (s *scene) addStream() {
	s.post(collection("imagestreams"), s.parse(`{metadata: {name: $name}, spec: {dockerImageRepository: registry.example/shop/base}}`))
}

// push makes a stream whose tag latest holds the image $digest.
func (s *scene) push() {
	s.addStream()
	s.post("/namespaces/$project/imagestreammappings", s.parse(mapping))
}

func (s *scene) checkMapping(op operation) {
	s.addStream()
	s.holds("v1.Status", s.ask(op.at(""), op.BodyType, mapping), success)
	s.holds("v1.Image", s.get("/images/$digest"), image)
	s.holds("v1.ImageStream", s.get(stream), `status: {dockerImageRepository: registry.example/shop/base,
		tags: [{tag: latest, items: [{created: `+anyTime+`, dockerImageReference: "`+pullSpec+`", image: "$digest"}]}]}`)
}

func (s *scene) checkStreamStatus(op operation) {
	const status = `status: {tags: [{tag: old, items: [{created: "2015-09-01T10:00:00Z", dockerImageReference: "` + pullSpec + `", image: "$digest"}]}]}`
	s.addStream()
	current := s.get(stream)
	merge(current, s.parse("spec: {dockerImageRepository: registry.example/shop/ignored}\n"+status))
	for _, got := range []object{s.expect(http.StatusOK, http.MethodPut, op.at("$name"), current), s.get(stream)} {
		s.holds(op.ResponseType, got, "spec: {dockerImageRepository: registry.example/shop/base}\n"+status)
	}
}

func (s *scene) checkStreamImage(op operation) {
	s.push()
	for _, id := range []string{"$digest", s.values["digest"][len("sha256:"):][:7]} {
		s.holds(op.ResponseType, s.get(op.at("$name@"+id)),
			`{kind: ImageStreamImage, apiVersion: v1, metadata: {name: "~$name@.+", namespace: $project}, image: `+image+`}`)
	}
}

func (s *scene) checkStreamTag(op operation) {
	s.push()
	s.holds(op.ResponseType, s.get(op.at("$name:latest")),
		`{kind: ImageStreamTag, apiVersion: v1, metadata: {name: "$name:latest", namespace: $project}, image: `+image+`}`)
}

func (s *scene) checkUntag(op operation) {
	s.push()
	s.get(op.at("$name:latest"))
	s.holds(op.ResponseType, s.expect(http.StatusOK, http.MethodDelete, op.at("$name:latest"), nil), success)
	s.expect(http.StatusNotFound, http.MethodGet, op.at("$name:latest"), nil)
	s.holds("v1.ImageStream", s.get(stream), `status: {tags: []}`)
}
