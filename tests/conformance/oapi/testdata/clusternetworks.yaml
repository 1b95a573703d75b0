kind: ClusterNetwork
apiVersion: v1
metadata:
  name: $name
  labels: {app: shop}
  annotations: {shop.example/owner: sales}
network: 10.128.0.0/14
hostsubnetlength: 9
serviceNetwork: 172.30.0.0/16
