kind: Template
apiVersion: v1
metadata:
  name: $name
  namespace: $project
  labels: {app: shop}
  annotations: {shop.example/owner: sales}
objects:
- {kind: Route, apiVersion: v1, metadata: {name: shop}, spec: {host: "www.${HOST}", to: {name: shop}}}
- {kind: Secret, apiVersion: v1, metadata: {name: shop}, stringData: {password: "${PASSWORD}"}}
parameters:
- {name: HOST, displayName: Host name, description: Where the shop is, value: shop.example, required: true}
- {name: PASSWORD, generate: expression, from: "pw[a-f]{12}"}
labels: {template: shop}
