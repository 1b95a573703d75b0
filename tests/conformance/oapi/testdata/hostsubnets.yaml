kind: HostSubnet
apiVersion: v1
metadata:
  name: $name
  labels: {app: shop}
  annotations: {shop.example/owner: sales}
host: $name
hostIP: 192.0.2.7
subnet: 10.128.2.0/23
