package harness

import (
	"encoding/json"
	"maps"
	"net/http"
)

const (
	variantAccount = "accountIdentifier=acct1"
	variantScope   = variantAccount + "&orgIdentifier=o&projectIdentifier=p"
	variantAgent   = "/gitops/api/v1/agents/g"
)

// playVariant first makes what the mock took for granted.
func (r *replay) playVariant(s step) {
	if s.Step == "plan-organization-not-found" {
		r.ok(http.MethodDelete, "/ng/api/organizations/acme", variantAccount+"&forceDelete=true", nil)
		r.play(s)
		return
	}

	if status, _ := r.send(request{Method: http.MethodGet, Path: variantAgent, Query: variantAccount}); status != http.StatusOK {
		r.setUpVariants()
	}
	r.send(request{Method: http.MethodDelete, Path: variantAgent + "/applications/a", Query: variantScope})

	if s.Step == "update-with-server-filled-fields" {
		r.fillAsTheMockDid(s)
	}
	r.play(s)
}

func (r *replay) setUpVariants() {
	post := func(path, query, body string) {
		var parsed object
		must(r.t, json.Unmarshal([]byte(body), &parsed))
		r.ok(http.MethodPost, path, query, parsed)
	}
	const repositories, scope = variantAgent + "/repositories", `"accountIdentifier":"acct1","orgIdentifier":"o","projectIdentifier":"p"`

	post("/ng/api/organizations", variantAccount, `{"organization":{"identifier":"o","name":"o"}}`)
	post("/ng/api/projects", variantAccount+"&orgIdentifier=o", `{"project":{"orgIdentifier":"o","identifier":"p","name":"p"}}`)
	post("/gitops/api/v1/agents", "", `{"accountIdentifier":"acct1","identifier":"g","name":"g","metadata":{"namespace":"argocd"}}`)
	post("/gitops/api/v2/agents/g/appprojectsmapping", "", `{`+scope+`,"agentIdentifier":"g","argoProjectName":"dflt"}`)
	post(variantAgent+"/clusters", variantScope+"&identifier=c", `{"cluster":{"server":"https://k","name":"k"}}`)
	post(repositories, variantScope+"&identifier=r", `{"repo":{"repo":"https://git.example.com/r.git"}}`)
	post(repositories, variantScope+"&identifier=r2", `{"repo":{"repo":"https://git.example.com/r2.git"}}`)
	post(repositories, variantAccount+"&identifier=r1", `{"repo":{"repo":"https://git.example.com/r1.git"}}`)
}

// fillAsTheMockDid stores the application that the step begins by reading. Where the mock filled in a value of its own,
// the step gets decklog's. So it gets no destination.name, which the provider sends only to a server that has.
func (r *replay) fillAsTheMockDid(s step) {
	read, update := s.Exchanges[0], s.Exchanges[1]
	stored, updated := at(read.Response.Body, "app"), at(update.Response.Body, "app")

	for _, application := range []object{stored, updated, at(update.Request.Body, "application")} {
		delete(at(application, "spec", "destination"), "name")
	}
	delete(at(stored, "metadata"), "resourceVersion")

	created := at(r.ok(http.MethodPost, variantAgent+"/applications", update.Request.Query, object{"application": stored}),
		"app", "metadata")
	maps.Copy(at(stored, "metadata"), object{"uid": created["uid"], "generation": "1"})
	maps.Copy(at(updated, "metadata"), object{
		"uid": created["uid"], "generation": "2", "creationTimestamp": created["creationTimestamp"],
	})
}

func at(from object, path ...string) object {
	for _, name := range path {
		from, _ = from[name].(object)
	}
	return from
}

func with(original object, name string, value any) object {
	changed := maps.Clone(original)
	changed[name] = value
	return changed
}
