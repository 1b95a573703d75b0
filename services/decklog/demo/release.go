package demo

import (
	_ "crypto/sha256" // for digests
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/opencontainers/go-digest"
	buildv1 "github.com/openshift/api/build/v1"
	"github.com/tidwall/gjson"
)

const (
	images      = "/apis/image.openshift.io/v1/namespaces/" + Shop
	builds      = "/apis/build.openshift.io/v1/namespaces/" + Shop
	deployments = "/apis/apps.openshift.io/v1/namespaces/" + Shop

	// registry is under a domain that is reserved for examples.
	registry = "registry.example/" + Shop
)

// release sets up triggers, and pushes two base images. Each leads to a build, and that to a rollout.
func (p *play) release() {
	const stream = `
apiVersion: image.openshift.io/v1
kind: ImageStream
metadata: {name: %[1]s}
spec: {dockerImageRepository: %[2]s/%[1]s}`

	p.as(platform, "track the base image").postf(images+"/imagestreams", stream, "base", registry)

	team := p.as(shopTeam, "build and roll out the shop whenever its base image changes")
	team.postf(images+"/imagestreams", stream, "web", registry)
	team.postf(builds+"/buildconfigs", `
apiVersion: build.openshift.io/v1
kind: BuildConfig
metadata: {name: web}
spec:
  source: {dockerfile: "FROM base\nUSER 1001\nEXPOSE 8080\n"}
  strategy: {dockerStrategy: {from: {kind: ImageStreamTag, name: "base:latest"}}}
  output: {to: {kind: ImageStreamTag, name: "web:latest"}}
  triggers: [{type: ImageChange, imageChange: {}}]`)
	team.postf(deployments+"/deploymentconfigs", `
apiVersion: apps.openshift.io/v1
kind: DeploymentConfig
metadata: {name: web}
spec:
  replicas: 2
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, ports: [{containerPort: 8080}], envFrom: [{configMapRef: {name: checkout}}]}]}
  triggers:
  - type: ImageChange
    imageChangeParams: {automatic: true, containerNames: [web], from: {kind: ImageStreamTag, name: "web:latest"}}`)

	for earlier, reason := range []string{"publish the base image", "security update of the TLS library"} {
		name := fmt.Sprint("web-", earlier+1)
		p.as(platform, reason).postf(images+"/imagestreammappings", `
apiVersion: image.openshift.io/v1
kind: ImageStreamMapping
metadata: {name: base}
tag: latest
image: {metadata: {name: "%[1]s"}, dockerImageReference: "%[2]s/base@%[1]s"}`, placeholder("base of "+name), registry)

		p.build(name)
		p.await("the rollout "+name, namespaces+"/"+Shop+"/replicationcontrollers/"+name,
			has("metadata.annotations."+gjson.Escape("openshift.io/deployment.phase"), "Complete"))
	}
	p.tellf("Each of two base images set off a build and then a rollout. The demo stood in for the builder.")
}

// build does what a builder does but for the building, and the log says so.
func (p *play) build(name string) {
	path := builds + "/builds/" + name
	build := p.await("the build "+name, path, has("status.reason", "WaitingForBuilder"))
	build = p.report(p.as(builder, "take the build"), path, build, `{"phase": "Running"}`)

	log := fmt.Appendf(nil, "decklog demo stands in for a builder: it runs nothing, and no such image exists.\n\n"+
		"Took the build %s/%s\nBase image: %s\nDockerfile:\n%s\nReporting %s as the digest of %s\n",
		Shop, name, build.Get("spec.strategy.dockerStrategy.from.name"), build.Get("spec.source.dockerfile"),
		placeholder(name), build.Get("status.outputDockerImageReference"))
	p.as(builder, "").write(http.MethodPost, path+"/artifacts/log?offset=0&uid="+build.Get("metadata.uid").String(),
		"application/octet-stream", log)

	p.report(p.as(builder, "report the image"), path, build,
		fmt.Sprintf(`{"phase": "Complete", "output": {"to": {"imageDigest": %q}}}`, placeholder(name)))
}

// report sets some fields of a build's status.
func (p *play) report(as actor, path string, build gjson.Result, fields string) gjson.Result {
	if p.failure != nil {
		return build
	}
	var reported buildv1.Build
	unread := errors.Join(json.Unmarshal([]byte(build.Raw), &reported), json.Unmarshal([]byte(fields), &reported.Status))
	reported.Status.Reason, reported.Status.Message = "", ""
	body, err := json.Marshal(reported)
	p.failure = errors.Join(unread, err)
	return as.write(http.MethodPut, path+"/details", "application/json", body)
}

// placeholder is a digest that no image has.
func placeholder(name string) digest.Digest { return digest.FromString("decklog demo: " + name) }
