kind: Image
apiVersion: v1
metadata:
  name: "$digest"
  labels: {app: shop}
  annotations: {shop.example/owner: sales}
dockerImageReference: "registry.example/shop/base@$digest"
dockerImageMetadata:
  kind: DockerImage
  apiVersion: "1.0"
  Id: "$digest"
  Created: "2015-09-01T10:00:00Z"
  Architecture: amd64
  ContainerConfig: {Cmd: [/bin/sh]}
  Config: {Env: [STAGE=release], ExposedPorts: {8080/tcp: {}}}
  Size: 1234567
dockerImageMetadataVersion: "1.0"
dockerImageManifest: '{"schemaVersion": 1, "name": "shop/base", "tag": "latest"}'
