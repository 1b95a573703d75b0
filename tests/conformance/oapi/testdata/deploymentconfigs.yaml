kind: DeploymentConfig
apiVersion: v1
metadata:
  name: $name
  namespace: $project
  labels: {app: shop}
  annotations: {shop.example/owner: sales}
spec:
  strategy:
    type: Rolling
    rollingParams:
      updatePeriodSeconds: 2
      intervalSeconds: 3
      timeoutSeconds: 120
      updatePercent: -20
      pre:
        failurePolicy: Abort
        execNewPod: {command: [rake, "db:migrate"], env: [{name: STAGE, value: before}], containerName: web}
      post:
        failurePolicy: Ignore
        execNewPod: {command: [rake, announce], env: [{name: STAGE, value: after}], containerName: web}
    resources: {limits: {cpu: "1"}, requests: {memory: 64Mi}}
  triggers:
  - type: ImageChange
    imageChangeParams:
      automatic: true
      containerNames: [web]
      from: {kind: ImageStreamTag, namespace: $project, name: "shop:latest"}
  replicas: 3
  selector: {app: shop}
  template:
    metadata: {name: web, labels: {app: shop, tier: web}, annotations: {shop.example/owner: sales}}
    spec:
      restartPolicy: Always
      terminationGracePeriodSeconds: 45
      activeDeadlineSeconds: 3600
      dnsPolicy: Default
      nodeSelector: {disk: ssd}
      host: node-1
      nodeName: node-1
      serviceAccount: shop
      serviceAccountName: shop
      hostNetwork: true
      imagePullSecrets: [{name: pull-key}]
      containers:
      - name: web
        image: "registry.example/shop/web:1"
        command: [bundle, exec]
        args: [puma, --quiet]
        workingDir: /srv
        ports: [{name: http, hostPort: 8080, containerPort: 8080, protocol: UDP, hostIP: 192.0.2.7}]
        env:
        - {name: STAGE, value: release}
        - {name: POD, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}}
        resources: {limits: {cpu: "2", memory: 1Gi}, requests: {cpu: 500m, memory: 256Mi}}
        volumeMounts: [{name: scratch, readOnly: true, mountPath: /scratch}]
        livenessProbe: {httpGet: {path: /health, port: http, host: shop.example, scheme: HTTPS}, initialDelaySeconds: 5, timeoutSeconds: 2}
        readinessProbe: {tcpSocket: {port: 8080}, initialDelaySeconds: 1, timeoutSeconds: 3}
        lifecycle:
          postStart: {exec: {command: [touch, /tmp/started]}}
          preStop: {httpGet: {path: /drain, port: 8080, scheme: HTTP}}
        terminationMessagePath: /tmp/last-words
        imagePullPolicy: Never
        securityContext:
          capabilities: {add: [NET_ADMIN], drop: [MKNOD]}
          privileged: true
          seLinuxOptions: {user: system_u, role: system_r, type: svirt_lxc_net_t, level: "s0:c1,c2"}
          runAsUser: 1001
          runAsNonRoot: true
        stdin: true
        tty: true
      - name: worker
        image: "registry.example/shop/worker:1"
        livenessProbe: {exec: {command: [pgrep, worker]}, timeoutSeconds: 1}
        lifecycle: {preStop: {tcpSocket: {port: 9090}}}
        terminationMessagePath: /dev/termination-log
        imagePullPolicy: IfNotPresent
      volumes:
      - {name: scratch, emptyDir: {medium: Memory}}
      - {name: node, hostPath: {path: /var/log}}
      - {name: gce, gcePersistentDisk: {pdName: shop, fsType: ext4, partition: 1, readOnly: true}}
      - {name: aws, awsElasticBlockStore: {volumeID: vol-1234, fsType: xfs, partition: 2, readOnly: true}}
      - {name: git, gitRepo: {repository: "https://git.example/assets.git", revision: 9f2c41d}}
      - {name: keys, secret: {secretName: keys}}
      - {name: nfs, nfs: {server: nfs.example, path: /exports, readOnly: true}}
      - {name: iscsi, iscsi: {targetPortal: "192.0.2.9:3260", iqn: "iqn.2015-01.example.shop:disk", lun: 3, fsType: ext4, readOnly: true}}
      - {name: gluster, glusterfs: {endpoints: gluster, path: shop, readOnly: true}}
      - {name: claim, persistentVolumeClaim: {claimName: uploads, readOnly: true}}
      - name: rbd
        rbd:
          monitors: ["192.0.2.10:6789"]
          image: shop
          fsType: ext4
          pool: disks
          user: shop
          keyring: /etc/ceph/shop.keyring
          secretRef: {name: ceph-key}
          readOnly: true
      - name: ceph
        cephfs: {monitors: ["192.0.2.10:6789"], user: shop, secretFile: /etc/ceph/shop.secret, secretRef: {name: ceph-key}, readOnly: true}
      - name: about
        metadata: {items: [{name: labels, fieldRef: {apiVersion: v1, fieldPath: metadata.labels}}]}
---
kind: DeploymentConfig
apiVersion: v1
metadata:
  name: $name
  namespace: $project
spec:
  strategy:
    type: Recreate
    recreateParams:
      pre:
        failurePolicy: Abort
        execNewPod: {command: [rake, "db:migrate"], env: [{name: STAGE, value: before}], containerName: web}
      post:
        failurePolicy: Ignore
        execNewPod: {command: [rake, announce], env: [{name: STAGE, value: after}], containerName: web}
  triggers: [{type: ConfigChange}]
  replicas: 1
  selector: {app: shop}
  template:
    metadata: {labels: {app: shop}}
    spec:
      restartPolicy: Always
      terminationGracePeriodSeconds: 30
      dnsPolicy: ClusterFirst
      containers:
      - {name: web, image: "shop:1", imagePullPolicy: IfNotPresent, terminationMessagePath: /dev/termination-log}
---
kind: DeploymentConfig
apiVersion: v1
metadata:
  name: $name
  namespace: $project
spec:
  strategy:
    type: Custom
    customParams: {image: "registry.example/shop/deployer:1", environment: [{name: STAGE, value: release}], command: [deploy, --slowly]}
  triggers: [{type: ConfigChange}]
  replicas: 1
  selector: {app: shop}
  template:
    metadata: {labels: {app: shop}}
    spec:
      restartPolicy: Always
      terminationGracePeriodSeconds: 30
      dnsPolicy: ClusterFirst
      containers:
      - {name: web, image: "shop:1", imagePullPolicy: IfNotPresent, terminationMessagePath: /dev/termination-log}
