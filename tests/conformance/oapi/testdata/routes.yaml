kind: Route
apiVersion: v1
metadata:
  name: $name
  namespace: $project
  labels: {app: shop}
  annotations: {shop.example/owner: sales}
spec:
  host: shop.example
  path: /cart
  to: {kind: Service, namespace: $project, name: cart, uid: 5f0c7a52-5090-11e5-9c4a-525400f41cdb, apiVersion: v1, resourceVersion: "42", fieldPath: spec}
  tls:
    termination: reencrypt
    certificate: $certificate
    key: $key
    caCertificate: $authority
    destinationCACertificate: $authority
