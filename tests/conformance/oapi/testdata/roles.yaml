kind: Role
apiVersion: v1
metadata:
  name: $name
  namespace: $project
  labels: {app: shop}
  annotations: {shop.example/owner: sales}
rules:
- verbs: [get, list]
  resources: [builds, builds/log]
  resourceNames: [shop-1]
- verbs: [create]
  resources: [localsubjectaccessreviews]
  attributeRestrictions: {kind: IsPersonalSubjectAccessReview, apiVersion: v1}
