apiVersion: v1
kind: ServiceAccount
base: {}
valid:
  - secrets: [{name: first}]
  - secrets: [{name: second}, {name: third}]
  - secrets: [{name: first, namespace: default, kind: Secret}]
  - secrets: null
  - imagePullSecrets: [{name: pull}]
  - imagePullSecrets: []
  - automountServiceAccountToken: false
  - automountServiceAccountToken: true
invalid:
  - secrets: first
  - automountServiceAccountToken: "no"
  - imagePullSecrets: [{name: pull, registry: example}]
strategic:
  - secrets: [{name: first, $patch: delete}]
