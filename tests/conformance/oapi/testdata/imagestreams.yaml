kind: ImageStream
apiVersion: v1
metadata:
  name: $name
  namespace: $project
  labels: {app: shop}
  annotations: {shop.example/owner: sales}
spec:
  dockerImageRepository: registry.example/shop/web
  tags:
  - name: stable
    annotations: {description: What runs in production}
    from: {kind: DockerImage, name: "registry.example/shop/web:1"}
