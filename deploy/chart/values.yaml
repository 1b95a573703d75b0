# docs/kubernetes.md explains each setting. None takes a secret: those are named, and mounted as files.

# Built from deploy/Dockerfile. Required.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []

database:
  # A Secret with the URL of Postgres. Required. All of it is mounted in /etc/decklog/database.
  secret: ""
  urlKey: url

nats:
  # A Secret with the URL of NATS. Required.
  secret: ""
  urlKey: url
  # Other keys of that Secret, if NATS needs them.
  caKey: ""
  certKey: ""
  keyKey: ""
  credentialsKey: ""
  nkeyKey: ""

keys:
  # The Secret that holds the data directory; RELEASE-keys if empty. The init job makes it, and nothing deletes it.
  secret: ""

tls:
  # More names for the certificate that decklog issues to itself. It has the Service's already.
  hosts: []
  # A Secret of the type kubernetes.io/tls, to serve instead, and the key in it of the authority, if it has one.
  secret: ""
  caKey: ""

oidc:
  issuer: ""
  clientID: ""
  # A Secret with the client's secret.
  secret: ""
  clientSecretKey: clientSecret
  caKey: ""

service:
  type: ClusterIP
  port: 443
  annotations: {}

log:
  format: json
  level: info

metrics:
  # Opens the port "metrics" of each pod, to anyone who can reach it.
  enabled: false

tracing:
  endpoint: ""
  ratio: 0.01

gateway:
  replicas: 2
  port: 8443
  drainDelaySeconds: 5
  # All gateways lose these together, and still serve reads without them.
  readyWithout: [bus, handlers]
  resources: &holdsState
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 2Gi}
handler:
  replicas: 2
  resources: *holdsState
controller:
  replicas: 1
  resources:
    requests: {cpu: 100m, memory: 512Mi}
    limits: {memory: 2Gi}
projector:
  replicas: 1
  resources: &small
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 512Mi}
feed:
  replicas: 0
  resources: *small
agent:
  replicas: 0
  controlNamespace: argocd
  # A Secret with a token from `decklog agent token`. Required if there are replicas.
  secret: ""
  tokenKey: token
  # Makes the destination in-cluster this cluster, as the service account RELEASE-agent. The chart grants that nothing.
  inCluster: false
  # The gateway's URL; that of the Service if empty.
  server: ""
  env: []
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}
builder:
  replicas: 0
  # A Secret with a token from `decklog builder token`. Required if there are replicas.
  secret: ""
  tokenKey: token
  # The container engine that runs the builds, as tcp://HOST:PORT. The chart brings none.
  engine: ""
  # A Secret with ca.pem, cert.pem and key.pem for that engine.
  engineTLSSecret: ""
  # A Secret of the type kubernetes.io/dockerconfigjson, with a login for the installation's registry.
  registrySecret: ""
  # Builds at once for each replica. With 0 it needs no engine, and only imports images.
  concurrency: 2
  # The gateway's URL; that of the Service if empty.
  server: ""
  env: []
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}
init:
  deadlineSeconds: 600
  resources: *small

# For every pod. An agent and a builder have an env of their own instead.
env: []
podAnnotations: {}
nodeSelector: {}
tolerations: []
priorityClassName: ""
# Set each to null where the cluster assigns them, as OpenShift does.
podSecurityContext:
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
