kind: RoleBinding
apiVersion: v1
metadata:
  name: $name
  namespace: $project
  labels: {app: shop}
  annotations: {shop.example/owner: sales}
userNames: [$name, "system:serviceaccount:$project:builder"]
groupNames: [$name-team]
subjects:
- {kind: User, name: $name}
- {kind: ServiceAccount, namespace: $project, name: builder}
- {kind: Group, name: $name-team}
roleRef: {name: view}
