kind: BuildConfig
apiVersion: v1
metadata:
  name: $name
  namespace: $project
  labels: {app: shop}
  annotations: {shop.example/owner: sales}
spec:
  triggers:
  - {type: GitHub, github: {secret: github-secret}}
  - {type: Generic, generic: {secret: generic-secret}}
  - type: ImageChange
    imageChange: {lastTriggeredImageID: "registry.example/shop/base:1", from: {kind: ImageStreamTag, name: "base:latest"}}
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
status: {lastVersion: 3}
---
kind: BuildConfig
apiVersion: v1
metadata:
  name: $name
  namespace: $project
spec:
  source: {type: Git, git: {uri: "https://git.example/shop.git"}}
  strategy:
    type: Docker
    dockerStrategy:
      from: {kind: DockerImage, name: "registry.example/shop/base:1"}
      pullSecret: {name: pull-key}
      noCache: true
      env: [{name: STAGE, value: release}]
      forcePull: true
---
kind: BuildConfig
apiVersion: v1
metadata:
  name: $name
  namespace: $project
spec:
  source: {type: Git, git: {uri: "https://git.example/shop.git"}}
  strategy:
    type: Custom
    customStrategy:
      from: {kind: ImageStreamImage, name: "assembler@$digest"}
      pullSecret: {name: pull-key}
      env: [{name: STAGE, value: release}]
      exposeDockerSocket: true
      forcePull: true
      secrets: [{secretSource: {name: signing-key}, mountPath: /var/run/signing}]
