kind: OAuthAuthorizeToken
apiVersion: v1
metadata:
  name: $token
  labels: {app: shop}
  annotations: {shop.example/owner: sales}
clientName: $name
expiresIn: 240
scopes: ["user:info"]
redirectURI: "https://shop.example/callback"
userName: $name
userUID: $uid
state: back-to-the-cart
