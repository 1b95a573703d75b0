kind: ClusterPolicy
apiVersion: v1
metadata:
  name: default
  labels: {app: shop}
  annotations: {shop.example/owner: sales}
roles:
- name: $name
  role:
    metadata:
      name: $name
      labels: {app: shop}
      annotations: {shop.example/owner: sales}
    rules:
    - verbs: [get, list]
      resources: [builds, builds/log]
      resourceNames: [shop-1]
    - verbs: [create]
      resources: [localsubjectaccessreviews]
      attributeRestrictions: {kind: IsPersonalSubjectAccessReview, apiVersion: v1}
    - verbs: [get]
      nonResourceURLs: [/healthz, /shop/*]
