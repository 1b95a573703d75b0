# Manifests that a server stores otherwise than they are written. NS stands for the namespace. The lines that end in
# "# goes" are taken out one after another, and each removal must be noticed.
apiVersion: v1
kind: Namespace
metadata:
  name: NS
  creationTimestamp: null
  labels:
    team: a # goes
spec: {}
status: {}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: default, annotations: null, labels: {}}
secrets: []
automountServiceAccountToken: false # goes
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, finalizers: []}
binaryData: {raw: AAH/}
data:
  empty: ""
  html: "<a>&é"
  extra: "1" # goes
---
apiVersion: v1
kind: ConfigMap
metadata: {name: bare}
data: {}
---
apiVersion: v1
kind: Secret
metadata: {name: login}
type: ""
data:
  folded: |
    aHVudGVy
    Mg==
  both: YQ==
stringData:
  both: b
  blank: ""
  old: hunter2 # goes
---
apiVersion: v1
kind: Service
metadata: {name: dns}
spec:
  type: NodePort
  clusterIP: ""
  externalIPs: []
  publishNotReadyAddresses: false
  selector:
    app: web
    tier: front # goes
  ports:
    - {name: udp, port: 53, protocol: UDP, nodePort: null} # goes
    - {name: tcp, port: 53}
    - {name: web, port: 80, targetPort: http, nodePort: 0}
    - {name: admin, port: 81} # goes
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, creationTimestamp: null}
spec:
  replicas: null
  paused: false
  minReadySeconds: 0
  strategy: {}
  revisionHistoryLimit: 3 # goes
  selector: {matchLabels: {app: web}}
  template:
    metadata: {creationTimestamp: null, labels: {app: web}, annotations: {}}
    spec:
      hostNetwork: false
      serviceAccountName: default
      securityContext: {}
      affinity: {}
      imagePullSecrets: []
      nodeSelector:
        disk: ssd
        zone: a # goes
      tolerations:
        - operator: Exists
          key: spot
          effect: NoSchedule # goes
      volumes:
        - {name: scratch, emptyDir: {}}
        - {name: sized, emptyDir: {sizeLimit: 1024Mi}}
        - {name: settings, configMap: {name: settings}}
        - {name: mixed, projected: {sources: [{serviceAccountToken: {path: t}}, {downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}]}}]}}
      initContainers: []
      containers:
        - name: web
          image: web:1
          imagePullPolicy: ""
          args: []
          command: [serve] # goes
          ports:
            - {containerPort: 53, protocol: UDP} # goes
            - {containerPort: 53}
            - {containerPort: 80, name: http}
          readinessProbe: {httpGet: {port: http}, initialDelaySeconds: 0, timeoutSeconds: 0}
          volumeMounts: [{name: scratch, mountPath: /tmp, readOnly: false, subPath: ""}]
          resources:
            limits: {cpu: 0.5, memory: 1024Mi, ephemeral-storage: 1e9}
            requests: {cpu: 0.0001, memory: 0.1Gi}
          env:
            - {name: BLANK, value: ""}
            - {name: NOTHING, value: null}
            - {name: OLD, value: "1"} # goes
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
        - {name: side, image: "side:1", resources: {}} # goes
status: {}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  serviceName: db
  replicas: 0
  minReadySeconds: 5 # goes
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: db, image: db, resources: {limits: {cpu: 2, memory: "2000M"}}}]}
  volumeClaimTemplates:
    - metadata: {name: data, creationTimestamp: null, annotations: {}}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}
      status: {}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: node}
spec:
  updateStrategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 10%}}
  selector: {matchLabels: {app: node}}
  template:
    metadata: {labels: {app: node}}
    spec: {hostNetwork: true, containers: [{name: c, image: c, ports: [{containerPort: 90}]}], volumes: [{name: h, hostPath: {path: /}}]}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly}
spec:
  schedule: "@daily"
  suspend: true # goes
  jobTemplate:
    metadata: {creationTimestamp: null}
    spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never, containers: [{name: c, image: c}]}}}
---
# unreplaceable
apiVersion: batch/v1
kind: Job
metadata: {name: once}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: c}]}}}
---
# unreplaceable
apiVersion: v1
kind: Pod
metadata: {name: lone}
spec:
  tolerations: [{key: spot, operator: Exists}]
  volumes: [{name: scratch, emptyDir: {}}]
  containers: [{name: c, image: c, volumeMounts: [{name: scratch, mountPath: /s}], resources: {limits: {cpu: 1000m}}}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {storageClassName: "", accessModes: [ReadWriteOnce], resources: {requests: {storage: 1.5Gi}}}
---
apiVersion: v1
kind: LimitRange
metadata: {name: limits}
spec: {limits: [{type: Container, max: {cpu: 4000m}}]}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: quota}
spec: {hard: {count/widgets.example.org: 1000, count/gadgets.example.org: 0}}
---
apiVersion: v1
kind: Endpoints
metadata: {name: outside}
subsets: [{addresses: [{ip: 192.0.2.1}], ports: [{port: 80}]}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: web}
spec:
  podSelector: {}
  egress: []
  ingress:
    - ports: [{port: 80}]
      from: [{podSelector: {}}, {namespaceSelector: {matchLabels: {}}}] # goes
    - {}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web}
spec:
  tls: [{hosts: [web.example.com]}] # goes
  rules: [{host: web.example.com, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: dns, port: {number: 80}}}}]}}]
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: {name: old}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 3
  targetCPUUtilizationPercentage: 50 # goes
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: new}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: db}
  maxReplicas: 3
  behavior: {scaleDown: {stabilizationWindowSeconds: 0}}
  metrics: [{type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 2048Mi}}}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {maxUnavailable: 0, selector: {}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reader}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
    nonResourceURLs: []
    resourceNames: [settings] # goes
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader}
roleRef: {apiGroup: "", kind: Role, name: reader}
subjects:
  - {kind: User, name: someone}
  - {kind: ServiceAccount, name: default, namespace: NS, apiGroup: ""}
  - {kind: Group, name: some} # goes
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "NS:gathered"}
aggregationRule: {clusterRoleSelectors: [{matchLabels: {gathered: NS}}]}
rules: []
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: NS}
value: 0
globalDefault: false
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: NS}
webhooks:
  - name: never.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 5 # goes
    clientConfig: {caBundle: "", service: {namespace: NS, name: none}}
    rules: [{apiGroups: [none.example.com], apiVersions: [v1], operations: [CREATE], resources: [nothings]}]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.NS.example.com, creationTimestamp: null, annotations: {}}
spec:
  group: NS.example.com
  scope: Namespaced
  preserveUnknownFields: false
  names: {plural: widgets, kind: Widget, shortNames: []}
  versions:
    - name: v1
      served: true
      storage: true
      deprecated: false
      subresources: {status: {}}
      additionalPrinterColumns: [{name: Size, type: integer, jsonPath: .spec.size, priority: 0}]
      schema:
        openAPIV3Schema:
          type: object
          description: A widget # goes
          properties:
            spec:
              type: object
              nullable: false
              required: []
              properties:
                size: {type: number, minimum: 0, maximum: 10.0}
                colour: {type: string, default: red}
                lit: {type: boolean, default: false}
                free: {type: object, x-kubernetes-preserve-unknown-fields: true}
                parts:
                  type: array
                  items: {type: object, properties: {name: {type: string}, note: {type: string, default: ""}, count: {type: integer, default: 1}}}
                ports:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [port, protocol]
                  items: {type: object, required: [port], properties: {port: {type: integer}, protocol: {type: string, default: TCP}}}
status: {acceptedNames: {kind: "", plural: ""}, conditions: [], storedVersions: []}
---
apiVersion: NS.example.com/v1
kind: Widget
metadata: {name: first, labels: {}}
spec:
  size: 2.0
  colour: null
  lit: false
  free:
    none: {}
    list: []
    zero: 0
    old: x # goes
  ports:
    - {port: 53}
    - {port: 53, protocol: UDP}
    - {port: 54} # goes
  parts:
    - name: a
      note: first # goes
    - name: b
