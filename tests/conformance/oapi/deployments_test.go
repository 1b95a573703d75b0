package oapi

import "net/http"

const (
	deploymentConfig = "/namespaces/$project/deploymentconfigs/$name"
	firstSpec        = `{replicas: 2, selector: {app: shop}, strategy: {type: Recreate}, triggers: [{type: ConfigChange}],
		template: {metadata: {labels: {app: shop}}, spec: {containers: [{name: web, image: "shop:1"}]}}}`
	secondSpec = `{replicas: 5, strategy: {type: Rolling}, triggers: [],
		template: {spec: {containers: [{name: web, image: "shop:2"}]}}}`
)

// checkRollback goes back to the first version, after a change to each part that a rollback can include.
func (s *scene) checkRollback(op operation) {
	s.post(collection("deploymentconfigs"), s.parse(`{metadata: {name: $name}, spec: `+firstSpec+`}`))
	s.await(http.StatusOK, "/api/v1/namespaces/$project/replicationcontrollers/$name-1")
	s.holds("v1.DeploymentConfig", s.get(deploymentConfig), `status: {latestVersion: 1, details: {message: "~.+", causes: [{type: ConfigChange}]}}`)
	s.patch(deploymentConfig, mergeType, s.parse(`{status: {latestVersion: 2}, spec: `+secondSpec+`}`))

	for include, spec := range map[string]string{"true": firstSpec, "false": secondSpec} {
		s.values["include"] = include
		reply := s.ask(op.at(""), op.BodyType, `{kind: DeploymentConfigRollback, apiVersion: v1, spec: {
			from: {kind: ReplicationController, namespace: $project, name: $name-1}, includeTriggers: $include,
			includeTemplate: $include, includeReplicationMeta: $include, includeStrategy: $include}}`)
		s.holds("v1.DeploymentConfig", reply, `{kind: DeploymentConfig, apiVersion: v1, status: {latestVersion: 3}, spec: `+spec+`}`)
	}
	s.holds("v1.DeploymentConfig", s.get(deploymentConfig), `{status: {latestVersion: 2}, spec: `+secondSpec+`}`)
}

func (s *scene) checkGenerate(op operation) {
	s.push()
	s.post(collection("deploymentconfigs"), s.parse(`
metadata: {name: $name}
spec:
  selector: {app: shop}
  triggers: [{type: ImageChange, imageChangeParams: {containerNames: [web], from: {name: "$name:latest"}}}]
  template: {metadata: {labels: {app: shop}}, spec: {containers: [{name: web, image: "shop:0"}]}}`))

	s.holds(op.ResponseType, s.get(op.at("$name")), `
kind: DeploymentConfig
apiVersion: v1
spec:
  triggers: [{imageChangeParams: {lastTriggeredImage: "`+pullSpec+`"}}]
  template: {spec: {containers: [{image: "`+pullSpec+`"}]}}
status:
  latestVersion: 1
  details: {causes: [{type: ImageChange, imageTrigger: {from: {name: "~.*($name:latest|$digest)"}}}]}`)
	s.holds(op.ResponseType, s.get(deploymentConfig), `spec: {template: {spec: {containers: [{image: "shop:0"}]}}}`)
}
