apiVersion: v1
kind: Service
base:
  spec:
    ports: [{name: web, port: 80}]
valid:
  - spec: {selector: {app: shop}}
  - spec: {selector: {tier: web}}
  - spec: {ports: [{name: web, port: 80, targetPort: http}]}
  - spec: {ports: [{name: dns, port: 53, protocol: UDP}, {name: admin, port: 9000, targetPort: 9001}]}
  - spec: {type: ClusterIP}
  - spec: {type: NodePort}
  - spec: {type: LoadBalancer}
  - spec: {type: LoadBalancer, externalTrafficPolicy: Local}
  - spec: {type: ExternalName, externalName: shop.example}
  - spec: {clusterIP: None, selector: {app: shop}}
  - spec: {sessionAffinity: ClientIP}
  - spec: {sessionAffinity: None}
invalid:
  - spec: {ports: []}
  - spec: {ports: [{name: web, port: 70000}]}
  - spec: {ports: [{port: 81}, {port: 82}]}
  - spec: {ports: [{name: twice, port: 81}, {name: twice, port: 82}]}
  - spec: {ports: [{name: web, port: 80, protocol: HTTP}]}
  - spec: {type: Lighthouse}
  - spec: {type: ExternalName}
  - spec: {selector: {app: "not a value"}}
  - spec: {sessionAffinity: Sticky}
statuses:
  - status: {loadBalancer: {ingress: [{hostname: shop.example}]}}
  - status: {conditions: [{type: Ready, status: "True", reason: Up, message: up, lastTransitionTime: "2026-01-15T09:30:00Z"}]}
strategic:
  - spec: {ports: [{port: 53, $patch: delete}]}
fieldSelectors: [spec.type=ClusterIP, spec.clusterIP=None]
