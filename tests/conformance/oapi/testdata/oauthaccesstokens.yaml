kind: OAuthAccessToken
apiVersion: v1
metadata:
  name: $token
  labels: {app: shop}
  annotations: {shop.example/owner: sales}
clientName: $name
expiresIn: 600
scopes: ["user:info"]
redirectURI: "https://shop.example/callback"
userName: $name
userUID: $uid
authorizeToken: code-$token
refreshToken: refresh-$token
