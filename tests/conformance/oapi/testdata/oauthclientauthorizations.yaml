kind: OAuthClientAuthorization
apiVersion: v1
metadata:
  name: "$name:$name"
  labels: {app: shop}
  annotations: {shop.example/owner: sales}
clientName: $name
userName: $name
userUID: $uid
scopes: ["user:info"]
