apiVersion: template.openshift.io/v1
kind: Template
metadata:
  name: shop
  annotations:
    description: A shop and its door
message: ${NAME} is open.
labels:
  template: shop
parameters:
  - {name: NAME, description: What the shop is called, required: true}
  - {name: PORT, value: "8080"}
  - {name: PASSWORD, generate: expression, from: "[a-z0-9]{16}"}
objects:
  - apiVersion: v1
    kind: Secret
    metadata: {name: "${NAME}"}
    stringData: {password: "${PASSWORD}"}
  - apiVersion: v1
    kind: Service
    metadata: {name: "${NAME}"}
    spec:
      ports: [{port: "${{PORT}}"}]
  # As in the templates of 2015.
  - apiVersion: v1
    kind: Route
    metadata: {name: "${NAME}"}
    spec:
      to: {name: "${NAME}"}
