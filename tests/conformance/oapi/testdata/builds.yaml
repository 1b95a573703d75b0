kind: Build
apiVersion: v1
metadata:
  name: $name
  namespace: $project
  labels: {app: shop}
  annotations: {shop.example/owner: sales}
spec:
  serviceAccount: assembler
  source:
    type: Git
    git: {uri: "https://git.example/shop.git", ref: main, httpProxy: "http://proxy.example:3128", httpsProxy: "https://proxy.example:3129"}
    contextDir: web
    sourceSecret: {name: git-key}
  revision:
    type: Git
    git:
      commit: 9f2c41d
      author: {name: Author, email: author@shop.example}
      committer: {name: Committer, email: committer@shop.example}
      message: Fix the cart
  output:
    to:
      kind: ImageStreamTag
      namespace: $project
      name: "shop:latest"
      uid: 5f0c7a52-5090-11e5-9c4a-525400f41cdb
      apiVersion: v1
      resourceVersion: "42"
      fieldPath: spec.tags
    pushSecret: {name: push-key}
  resources: {limits: {cpu: "2", memory: 1Gi}, requests: {cpu: 500m, memory: 256Mi}}
  strategy:
    type: Source
    sourceStrategy:
      from: {kind: ImageStreamTag, namespace: $project, name: "ruby:2.2"}
      pullSecret: {name: pull-key}
      env: [{name: RACK_ENV, value: production}]
      scripts: "https://git.example/s2i"
      incremental: true
      forcePull: true
status:
  phase: Cancelled
  cancelled: true
  message: Stopped by its author
  startTimestamp: "2015-09-01T10:00:00Z"
  completionTimestamp: "2015-09-01T10:01:30Z"
  duration: 90000000000
  config: {kind: BuildConfig, namespace: $project, name: shop}
