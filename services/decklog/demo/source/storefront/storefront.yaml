apiVersion: v1
kind: Service
metadata: {name: demo-storefront}
spec:
  selector: {app: web}
  ports:
  - {name: http, port: 80, targetPort: 8080}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: storefront}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: storefront}
data:
  currency: EUR
  giftCards: "off"
