kind: OAuthClient
apiVersion: v1
metadata:
  name: $name
  labels: {app: shop}
  annotations: {shop.example/owner: sales}
secret: secret-of-$name
respondWithChallenges: true
redirectURIs: ["https://shop.example/callback"]
