apiVersion: apps/v1
kind: Deployment
scalable: true
base:
  spec:
    selector: {matchLabels: {app: shop}}
    template:
      metadata: {labels: {app: shop}}
      spec:
        containers: [{name: web, image: "shop:1"}]
valid:
  - spec: {replicas: 3}
  - spec: {replicas: 0, paused: true}
  - spec: {replicas: null}
  - spec: {strategy: {type: Recreate}}
  - spec: {strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 50%}}}
  - spec: {minReadySeconds: 5, revisionHistoryLimit: 2}
  - spec: {selector: {matchLabels: {app: other}}, template: {metadata: {labels: {app: other}}}}
  - spec: {template: {spec: {containers: [{name: web, image: "shop:2", ports: [{containerPort: 8080}]}]}}}
  - spec: {template: {spec: {containers: [{name: proxy, image: proxy, resources: {limits: {cpu: "0.5", memory: 1024Mi}}}]}}}
  - spec: {template: {spec: {containers: [{name: web, image: "shop:latest", readinessProbe: {httpGet: {port: 8080}}}]}}}
  - spec: {template: {spec: {containers: [{name: web, image: "shop:1", env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}]}}}
  - spec: {template: {spec: {volumes: [{name: settings, configMap: {name: shop}}, {name: scratch}]}}}
  - spec: {template: {spec: {serviceAccountName: deployer}}}
invalid:
  - spec: {replicas: -1}
  - spec: {replicas: three}
  - spec: {selector: null}
  - spec: {template: {metadata: {labels: {app: mismatch}}}}
  - spec: {template: {spec: {containers: []}}}
  - spec: {template: {spec: {containers: [{name: bare}]}}}
  - spec: {template: {spec: {containers: [{name: Not_A_Name, image: shop}]}}}
  - spec: {template: {spec: {containers: [{name: web, image: shop, ports: [{containerPort: 70000}]}]}}}
  - spec: {template: {spec: {containers: [{name: web, image: shop, volumeMounts: [{name: absent, mountPath: /data}]}]}}}
  - spec: {template: {spec: {containers: [{name: web, image: shop, imagePolicy: Always}]}}}
  - spec: {template: {spec: {restartPolicy: Never}}}
  - spec: {strategy: {type: Gradual}}
  - spec: {strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 0}}}
statuses:
  - status: {replicas: 2, readyReplicas: 1, observedGeneration: 1}
  - status: {conditions: [{type: Available, status: "True"}]}
  - status: {conditions: [{type: Progressing, status: "False", reason: Stuck}]}
  - status: {replicas: -1}
strategic:
  - spec: {strategy: {$retainKeys: [type], type: Recreate}}
  - spec: {template: {spec: {containers: [{name: proxy, $patch: delete}]}}}
  - spec: {template: {spec: {$setElementOrder/containers: [{name: proxy}, {name: web}], containers: [{name: proxy, image: "proxy:2"}]}}}
jsonPatches:
  - [{op: replace, path: /spec/template/spec/containers/0/image, value: "shop:3"}]
  - [{op: add, path: /spec/template/spec/containers/-, value: {name: web, image: twice}}]
