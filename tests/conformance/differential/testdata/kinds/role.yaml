apiVersion: rbac.authorization.k8s.io/v1
kind: Role
base: {}
valid:
  - rules: [{apiGroups: [""], resources: [configmaps], verbs: [get, list]}]
  - rules: [{apiGroups: [apps], resources: [deployments/scale], resourceNames: [shop], verbs: [update]}]
  - rules: [{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}, {apiGroups: [""], resources: [secrets], verbs: [get]}]
  - rules: []
  - rules: null
invalid:
  - rules: [{apiGroups: [""], resources: [configmaps]}]
  - rules: [{resources: [configmaps], verbs: [get]}]
  - rules: [{apiGroups: [""], verbs: [get]}]
  - rules: [{nonResourceURLs: [/healthz], verbs: [get]}]
  - rules: all
  - aggregationRule: {}
jsonPatches:
  - [{op: add, path: /rules/0/verbs/-, value: watch}]
