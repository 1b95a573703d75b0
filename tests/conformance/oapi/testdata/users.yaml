kind: User
apiVersion: v1
metadata:
  name: $name
  labels: {app: shop}
  annotations: {shop.example/owner: sales}
fullName: A Shopkeeper
identities: ["corp:$name"]
groups: [sales]
