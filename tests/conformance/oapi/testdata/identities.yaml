kind: Identity
apiVersion: v1
metadata:
  name: "corp:$name"
  labels: {app: shop}
  annotations: {shop.example/owner: sales}
providerName: corp
providerUserName: $name
user: {name: $name, uid: $uid}
extra: {email: keeper@shop.example}
