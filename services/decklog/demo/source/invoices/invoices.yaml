apiVersion: v1
kind: Service
metadata: {name: invoices}
spec:
  selector: {app: invoices}
  ports:
  - {name: http, port: 80, targetPort: 8080}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: invoices}
data:
  dueInDays: "30"
  numbering: yearly
