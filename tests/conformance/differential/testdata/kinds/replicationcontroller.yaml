apiVersion: v1
kind: ReplicationController
scalable: true
base:
  spec:
    template:
      metadata: {labels: {app: till}}
      spec:
        containers: [{name: till, image: "till:1"}]
valid:
  - spec: {replicas: 3}
  - spec: {replicas: 0, minReadySeconds: 5}
  - spec: {replicas: null}
  - spec: {selector: {app: till}}
  - spec: {selector: {app: other}, template: {metadata: {labels: {app: other}}}}
  - spec: {template: {metadata: {labels: {version: two}}}}
  - spec: {template: {spec: {containers: [{name: till, image: "till:2", livenessProbe: {tcpSocket: {port: 80}}}]}}}
  - spec: {template: {spec: {containers: [{name: printer, image: printer, args: [--loud]}]}}}
  - spec: {template: {spec: {volumes: [{name: login, secret: {secretName: login}}]}}}
invalid:
  - spec: {replicas: -1}
  - spec: {selector: {app: mismatch}}
  - spec: {template: null}
  - spec: {template: {spec: {containers: []}}}
  - spec: {template: {spec: {restartPolicy: OnFailure}}}
  - spec: {template: {spec: {dnsPolicy: Guess}}}
statuses:
  - status: {replicas: 2, readyReplicas: 1}
  - status: {replicas: 1, readyReplicas: 2}
  - status: {conditions: [{type: ReplicaFailure, status: "True"}]}
fieldSelectors: [status.replicas=0]
