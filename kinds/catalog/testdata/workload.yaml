- name: Deployment
  resource: deployments.apps
  steps:
    - create: &deployment
        spec:
          selector: {matchLabels: {app: shop}, matchExpressions: [{key: tier, operator: NotIn, values: [db]}]}
          template: &template
            metadata: {labels: {app: shop}}
            spec: {containers: [{name: web, image: "shop:1"}, {name: proxy, image: proxy}]}
      want:
        metadata: {generation: 1}
        spec:
          replicas: 1
          revisionHistoryLimit: 10
          progressDeadlineSeconds: 600
          strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 25%, maxUnavailable: 25%}}
        status: {}
      row:
        {Ready: 0/1, Up-to-date: 0, Available: 0, Containers: "web,proxy", Images: "shop:1,proxy",
         Selector: "app=shop,tier notin (db)"}
    - {replace: *deployment, unchanged: true}
    - {patch: {metadata: {labels: {a: b}}}, want: {metadata: {generation: 1}}}
    - {patch: {metadata: {annotations: {a: b}}}, want: {metadata: {generation: 2}}}
    - {patch: {spec: {replicas: 3}}, subresource: scale, want: {metadata: {generation: 3}, spec: {replicas: 3}}}
    - patch: {status: {replicas: 3, readyReplicas: 2, updatedReplicas: 3, availableReplicas: 1}}
      subresource: status
      want: {metadata: {generation: 3}}
      row: {Ready: 2/3, Up-to-date: 3, Available: 1}
    - patch: {status: {updatedReplicas: 4, availableReplicas: 3, unavailableReplicas: -1}}
      subresource: status
      refused: [status.updatedReplicas Invalid, status.availableReplicas Invalid, status.unavailableReplicas Invalid]
    - {patch: {spec: {selector: {matchExpressions: null}}}, refused: [spec.selector Invalid]}
    - patch: {spec: {template: {metadata: {labels: {app: other}}}}}
      refused: [spec.template.metadata.labels Invalid]
    - patch: {spec: {replicas: -1, minReadySeconds: 600, revisionHistoryLimit: -1}}
      refused: [spec.replicas Invalid, spec.progressDeadlineSeconds Invalid, spec.revisionHistoryLimit Invalid]
    - {patch: {spec: {strategy: {type: Recreate}}}, refused: [spec.strategy.rollingUpdate Forbidden]}
    - {patch: {spec: {strategy: {type: Canary}}}, refused: [spec.strategy NotSupported]}
    - patch: {spec: {strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 0%}}}}
      refused: [spec.strategy.rollingUpdate.maxUnavailable Invalid]
    - patch: {spec: {strategy: {rollingUpdate: {maxUnavailable: 101%}}}}
      refused: [spec.strategy.rollingUpdate.maxUnavailable Invalid]
    - patch: {spec: {strategy: {rollingUpdate: {maxSurge: many}}}}
      refused: [spec.strategy.rollingUpdate.maxSurge Invalid]
    - name: b
      create: {}
      refused: [spec.selector Required, spec.template.metadata.labels Invalid, spec.template.spec.containers Required]
    - {name: b, create: {spec: {selector: {}, template: *template}}, refused: [spec.selector Invalid]}

- name: ReplicationController
  resource: replicationcontrollers
  steps:
    - {create: {}, refused: [spec.selector Required, spec.template Required]}
    - create: {spec: {template: *template}}
      want: {metadata: {labels: {app: shop}, generation: 1}, spec: {replicas: 1, selector: {app: shop}}, status: {replicas: 0}}
      row: {Desired: 1, Current: 0, Ready: 0, Containers: "web,proxy", Selector: app=shop}
    - {patch: {metadata: {annotations: {a: b}}}, want: {metadata: {generation: 1}}}
    - {patch: {spec: {replicas: 0}}, subresource: scale, want: {metadata: {generation: 2}, spec: {replicas: 0}}}
    - patch: {status: {replicas: 2}}
      subresource: status
      selects: {status.replicas=2: [a], status.replicas=0: []}
    - {patch: {status: {fullyLabeledReplicas: 3}}, subresource: status, refused: [status.fullyLabeledReplicas Invalid]}
    - {patch: {spec: {selector: {app: other}}}, refused: [spec.template.metadata.labels Invalid]}

- name: template defaults
  resource: replicationcontrollers
  steps:
    - create:
        spec:
          template:
            metadata: {labels: {app: shop}}
            spec:
              serviceAccountName: mate
              initContainers: [{name: init, image: "registry.example:5000/init"}]
              containers:
                - name: web
                  image: "shop:1"
                  ports: [{containerPort: 80}]
                  env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
                  resources: {requests: {cpu: "0.0001"}, limits: {cpu: 0.5, memory: 1024Mi}}
                  livenessProbe: {httpGet: {port: 80}}
                  readinessProbe: {grpc: {port: 81}}
                  lifecycle: {preStop: {httpGet: {port: 80}}}
                - {name: latest, image: "shop:latest"}
                - name: pinned
                  image: shop@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
                - {name: placeholder, image: "${IMAGE}"}
              volumes:
                - {name: scratch}
                - {name: host, hostPath: {path: /data}}
                - {name: secret, secret: {secretName: s}}
                - {name: config, configMap: {name: c}}
                - {name: down, downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}]}}
                - {name: token, projected: {sources: [{serviceAccountToken: {path: token}}]}}
                - name: claim
                  ephemeral:
                    volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
                - {name: iscsi, iscsi: {targetPortal: "192.0.2.1:3260", iqn: "iqn.2001-04.com.example:disk", lun: 0}}
                - {name: azure, azureDisk: {diskName: d, diskURI: "https://blob.example/d.vhd"}}
      want:
        spec:
          template:
            spec:
              dnsPolicy: ClusterFirst
              restartPolicy: Always
              schedulerName: default-scheduler
              securityContext: {}
              terminationGracePeriodSeconds: 30
              serviceAccount: mate
              initContainers: [{imagePullPolicy: Always}]
              containers:
                - imagePullPolicy: IfNotPresent
                  terminationMessagePath: /dev/termination-log
                  terminationMessagePolicy: File
                  ports: [{protocol: TCP}]
                  env: [{valueFrom: {fieldRef: {apiVersion: v1}}}]
                  resources: {requests: {cpu: 1m}, limits: {cpu: 500m, memory: 1Gi}}
                  livenessProbe:
                    {httpGet: {path: /, scheme: HTTP}, timeoutSeconds: 1, periodSeconds: 10, successThreshold: 1,
                     failureThreshold: 3}
                  readinessProbe: {grpc: {service: ""}}
                  lifecycle: {preStop: {httpGet: {path: /, scheme: HTTP}}}
                - {imagePullPolicy: Always}
                - {imagePullPolicy: IfNotPresent}
                - {imagePullPolicy: IfNotPresent}
              volumes:
                - {emptyDir: {}}
                - {hostPath: {type: ""}}
                - {secret: {defaultMode: 420}}
                - {configMap: {defaultMode: 420}}
                - {downwardAPI: {defaultMode: 420, items: [{fieldRef: {apiVersion: v1}}]}}
                - {projected: {defaultMode: 420, sources: [{serviceAccountToken: {expirationSeconds: 3600}}]}}
                - {ephemeral: {volumeClaimTemplate: {spec: {volumeMode: Filesystem}}}}
                - {iscsi: {iscsiInterface: default}}
                - {azureDisk: {cachingMode: ReadWrite, kind: Shared, fsType: ext4, readOnly: false}}

- name: template checks
  resource: replicationcontrollers
  steps:
    - create: {spec: {template: *template}}
    - patch:
        spec:
          template:
            metadata: {labels: {bad: "a b"}, annotations: {"a b": c}}
            spec:
              restartPolicy: Never
              activeDeadlineSeconds: 5
              dnsPolicy: None
              nodeSelector: {"a b": c}
              serviceAccountName: A_B
              hostname: a.b
              tolerations: [{operator: Equal, effect: Sometimes}]
              securityContext: {runAsUser: -1}
      refused:
        - spec.template.labels Invalid
        - spec.template.annotations Invalid
        - spec.template.spec.restartPolicy NotSupported
        - spec.template.spec.activeDeadlineSeconds Forbidden
        - spec.template.spec.dnsConfig Required
        - spec.template.spec.nodeSelector Invalid
        - spec.template.spec.serviceAccountName Invalid
        - spec.template.spec.hostname Invalid
        - spec.template.spec.tolerations[0].operator Invalid
        - spec.template.spec.tolerations[0].effect NotSupported
        - spec.template.spec.securityContext.runAsUser Invalid
    - patch:
        spec:
          template:
            spec:
              initContainers: [{name: web, image: i, readinessProbe: {tcpSocket: {port: 1}}}]
              containers:
                - name: web
                  imagePullPolicy: Often
                  ports: [{name: p, containerPort: 70000}, {name: p}]
                  env:
                    - {value: x}
                    - {name: BOTH, value: x, valueFrom: {secretKeyRef: {name: s}}}
                    - {name: NONE, valueFrom: {}}
                  envFrom: [{secretRef: {}}]
                  resources: {requests: {cpu: 2, luck: 1}, limits: {cpu: 1, memory: -1}}
                  livenessProbe: {successThreshold: 2}
                  readinessProbe: {exec: {command: [x]}, httpGet: {port: 80}}
                  startupProbe: {httpGet: {port: 0, scheme: FTP}}
                  lifecycle: {postStart: {exec: {}}}
                - {name: Web, image: i}
      refused:
        - spec.template.spec.initContainers[0].name Duplicate
        - spec.template.spec.initContainers[0].readinessProbe Forbidden
        - spec.template.spec.containers[0].image Required
        - spec.template.spec.containers[0].imagePullPolicy NotSupported
        - spec.template.spec.containers[0].ports[0].containerPort Invalid
        - spec.template.spec.containers[0].ports[1].containerPort Required
        - spec.template.spec.containers[0].ports[1].name Duplicate
        - spec.template.spec.containers[0].env[0].name Required
        - spec.template.spec.containers[0].env[1].valueFrom Invalid
        - spec.template.spec.containers[0].env[1].valueFrom.secretKeyRef.key Required
        - spec.template.spec.containers[0].env[2].valueFrom Invalid
        - spec.template.spec.containers[0].envFrom[0].secretRef.name Required
        - spec.template.spec.containers[0].resources.requests Invalid
        - spec.template.spec.containers[0].resources.requests[luck] Invalid
        - spec.template.spec.containers[0].resources.limits[memory] Invalid
        - spec.template.spec.containers[0].livenessProbe Required
        - spec.template.spec.containers[0].livenessProbe.successThreshold Invalid
        - spec.template.spec.containers[0].readinessProbe.httpGet Forbidden
        - spec.template.spec.containers[0].startupProbe.httpGet.port Invalid
        - spec.template.spec.containers[0].startupProbe.httpGet.scheme NotSupported
        - spec.template.spec.containers[0].lifecycle.postStart.exec.command Required
        - spec.template.spec.containers[1].name Invalid
    - patch:
        spec:
          template:
            spec:
              volumes:
                - {name: v}
                - {name: v}
                - {name: two, emptyDir: {}, secret: {secretName: s}}
                - {name: files, configMap: {defaultMode: 1000, items: [{key: k, path: ../up}]}}
                - {name: claim, persistentVolumeClaim: {}}
              containers:
                - name: web
                  image: i
                  volumeMounts: [{name: missing, mountPath: /a}, {name: v, mountPath: /a}, {name: v}]
      refused:
        - spec.template.spec.volumes[1].name Duplicate
        - spec.template.spec.volumes[2].secret Forbidden
        - spec.template.spec.volumes[3].configMap.name Required
        - spec.template.spec.volumes[3].configMap.defaultMode Invalid
        - spec.template.spec.volumes[3].configMap.items[0].path Invalid
        - spec.template.spec.volumes[4].persistentVolumeClaim.claimName Required
        - spec.template.spec.containers[0].volumeMounts[0].name NotFound
        - spec.template.spec.containers[0].volumeMounts[1].mountPath Invalid
        - spec.template.spec.containers[0].volumeMounts[2].mountPath Required
