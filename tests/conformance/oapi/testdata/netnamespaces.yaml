kind: NetNamespace
apiVersion: v1
metadata:
  name: $name
  labels: {app: shop}
  annotations: {shop.example/owner: sales}
netname: $name
netid: 4711
