kind: UserIdentityMapping
apiVersion: v1
metadata:
  name: "corp:$name"
  labels: {app: shop}
  annotations: {shop.example/owner: sales}
identity: {name: "corp:$name", uid: $identity}
user: {name: $name, uid: $uid}
