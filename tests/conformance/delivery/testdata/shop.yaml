apiVersion: template.openshift.io/v1
kind: Template
metadata: {name: shop}
parameters:
  - {name: REPOSITORY, required: true}
  - {name: WEBHOOK_SECRET, generate: expression, from: "[a-zA-Z0-9]{32}"}
objects:
  - apiVersion: image.openshift.io/v1
    kind: ImageStream
    metadata: {name: web}
  - apiVersion: build.openshift.io/v1
    kind: BuildConfig
    metadata: {name: web}
    spec:
      source: {git: {uri: "${REPOSITORY}", ref: main}}
      strategy:
        sourceStrategy:
          from: {kind: ImageStreamTag, namespace: openshift, name: "ruby:2.0"}
      output: {to: {kind: ImageStreamTag, name: "web:latest"}}
      triggers:
        - type: ConfigChange
        - {type: GitHub, github: {secret: "${WEBHOOK_SECRET}"}}
  - apiVersion: apps.openshift.io/v1
    kind: DeploymentConfig
    metadata: {name: web}
    spec:
      replicas: 2
      triggers:
        - type: ConfigChange
        - type: ImageChange
          imageChangeParams:
            automatic: true
            containerNames: [web]
            from: {kind: ImageStreamTag, name: "web:latest"}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers: [{name: web, image: " ", ports: [{containerPort: 8080}]}]
  - apiVersion: v1
    kind: Service
    metadata: {name: web}
    spec:
      selector: {app: web}
      ports: [{port: 80, targetPort: 8080}]
  - apiVersion: route.openshift.io/v1
    kind: Route
    metadata: {name: web}
    spec: {to: {name: web}}
