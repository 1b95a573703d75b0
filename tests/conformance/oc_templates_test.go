package conformance

import (
	"regexp"
	"testing"
)

// shopTemplate returns an editor's oc, with the template on its standard input.
func shopTemplate(t *testing.T) terminal {
	t.Helper()
	beyondPeer(t)
	return newTerminal(t, "oc").asMember("edit").feeding(fixture(t, "shop-template.yaml"))
}

func TestOcProcessesAFile(t *testing.T) {
	t.Parallel()
	oc := shopTemplate(t)
	contains(t, words(oc.run("process -f - --parameters")), "NAME What the shop is called", "PASSWORD expression [a-z0-9]{16}")
	contains(t, oc.fails("process -f -"), "parameter NAME is required")

	processed := oc.run("process -f - -p NAME=web -p PORT=9090 --labels=tier=front")
	oc.prints("", "get templates,routes --output=name")
	oc.feeding(processed).run("create -f -")

	oc.shows("9090 shop front", "service/web", "{.spec.ports[0].port} {.metadata.labels.template} {.metadata.labels.tier}")
	oc.shows("web", "route/web", "{.spec.to.name}")
	password := oc.run("get secret/web", "--output=go-template={{base64decode .data.password}}")
	same(t, "the password fits its expression", regexp.MustCompile(`^[a-z0-9]{16}$`).MatchString(password), true)
}

func TestOcProcessesAStoredTemplate(t *testing.T) {
	t.Parallel()
	oc := shopTemplate(t)
	oc.prints("template.template.openshift.io/shop created", "apply -f -")
	oc.prints("template.template.openshift.io/shop unchanged", "apply -f -")
	same(t, "the table", words(oc.run("get templates")), "NAME DESCRIPTION PARAMETERS OBJECTS shop A shop and its door 3 (1 blank) 3")
	contains(t, words(oc.run("describe template shop")), "Message: ${NAME} is open.", "Route ${NAME}")
	contains(t, oc.run("process shop --parameters"), "PORT")

	oc.feeding(oc.run("process shop NAME=web --output=yaml")).run("create -f -")
	oc.shows("8080", "service/web", "{.spec.ports[0].port}")
	oc.shows("", "template/shop", "{.parameters[2].value}")

	elsewhere := newTerminal(t, "oc")
	elsewhere.feeding(elsewhere.run("process " + oc.namespace + "//shop NAME=far")).run("create -f -")
	elsewhere.shows("far", "route/far", "{.spec.to.name}")
	contains(t, oc.run("delete template shop"), "deleted")
}

func TestOcFindsASharedTemplate(t *testing.T) {
	t.Parallel()
	oc, name := shopTemplate(t), uniqueName()
	shared := fixture(t, "shop-template.yaml", "name: shop", "name: "+name)
	openTerminal(t, "oc", subject.Kubeconfig).feeding(shared).run("apply --server-side --validate=true --namespace=openshift -f -")

	contains(t, oc.run("new-app --template="+name+" -p NAME=web"), "web is open.", "Success")
	oc.shows("web", "route/web", "{.spec.to.name}")
}

func TestOcNewAppFromATemplate(t *testing.T) {
	t.Parallel()
	oc := shopTemplate(t)
	contains(t, oc.run("new-app -f testdata/shop-template.yaml -p NAME=first"),
		"first is open.", "# generated", `route.route.openshift.io "first" created`, "Success")

	oc.run("create -f -")
	contains(t, oc.run("new-app --template=shop -p NAME=second"), "second is open.", "second-"+oc.namespace+".", "Success")
	same(t, "what was made", words(oc.run("get routes,services,secrets --selector=template=shop --output=name")),
		"route.route.openshift.io/first route.route.openshift.io/second service/first service/second secret/first secret/second")
}
