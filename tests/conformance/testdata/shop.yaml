# One object of each built-in kind that lives in a namespace.
apiVersion: v1
kind: ConfigMap
metadata: {name: shop}
data: {greeting: ahoy, retired: soon}
---
apiVersion: v1
kind: Secret
metadata: {name: shop}
stringData: {password: bowline}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: shop}
---
apiVersion: v1
kind: Service
metadata: {name: shop}
spec:
  selector: {app: shop}
  ports:
    - {name: web, port: 80, targetPort: 8080}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: shop}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: v1
kind: ReplicationController
metadata: {name: shop}
spec:
  template:
    metadata:
      labels: {app: till}
    spec:
      containers:
        - {name: till, image: "registry.example/till:1"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      containers:
        - {name: web, image: "registry.example/shop:1"}
        - {name: proxy, image: "registry.example/proxy:1"}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: shop}
spec: {holderIdentity: bosun, leaseDurationSeconds: 15}
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {name: shop}
spec: {description: Everything that sells}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: shop}
spec:
  project: default
  source: {repoURL: "https://git.example/shop.git", path: deploy, targetRevision: release-1}
  destination: {name: in-cluster, namespace: shop}
