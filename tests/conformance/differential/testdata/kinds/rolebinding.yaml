apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
base:
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
valid:
  - subjects: [{kind: User, name: bosun}]
  - subjects: [{kind: Group, name: deck, apiGroup: rbac.authorization.k8s.io}, {kind: ServiceAccount, name: robot}]
  - subjects: [{kind: ServiceAccount, name: robot, namespace: default}]
  - subjects: []
  - subjects: null
  - roleRef: {kind: Role, name: absent}
invalid:
  - subjects: [{kind: Robot, name: bosun}]
  - subjects: [{kind: User}]
  - subjects: [{kind: User, name: bosun, apiGroup: example.com}]
  - subjects: [{kind: ServiceAccount, name: Not_A_Name}]
  - roleRef: {kind: Deployment}
  - roleRef: {apiGroup: example.com}
  - roleRef: {name: ""}
jsonPatches:
  - [{op: add, path: /subjects/-, value: {kind: User, name: mate}}]
