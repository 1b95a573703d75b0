kind: Project
apiVersion: v1
metadata:
  name: $name
  labels: {app: shop, kubernetes.io/metadata.name: $name}
  annotations: {openshift.io/display-name: The shop, openshift.io/description: It sells}
spec: {finalizers: [openshift.io/origin, kubernetes]}
status: {phase: Active}
