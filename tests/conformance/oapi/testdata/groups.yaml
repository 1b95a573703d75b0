kind: Group
apiVersion: v1
metadata:
  name: $name
  labels: {app: shop}
  annotations: {shop.example/owner: sales}
users: [first, second]
