apiVersion: argoproj.io/v1alpha1
kind: Application
base:
  spec:
    project: default
    source: {repoURL: "https://git.example/shop.git", path: deploy}
    destination: {name: in-cluster, namespace: shop}
valid:
  - spec: {source: {targetRevision: v1}}
  - spec: {source: {targetRevision: v2, path: null}}
  - spec: {source: {helm: {valuesObject: {replicas: 2, ratio: 0.5, nested: {list: [a, 1]}}}}}
  - spec: {source: {helm: {parameters: [{name: tag, value: "1"}]}}}
  - spec: {source: {kustomize: {replicas: [{name: web, count: 2}, {name: db, count: "3"}]}}}
  - spec: {sources: [{repoURL: "https://git.example/values.git", ref: values}]}
  - spec: {syncPolicy: {automated: {}}}
  - spec: {syncPolicy: {automated: {prune: false}, retry: {limit: 9007199254740993}}}
  - spec: {syncPolicy: null, revisionHistoryLimit: 0}
  - spec: {project: other}
  - status: {sync: {status: Synced}, reconciledAt: "2026-01-15T09:30:00Z"}
  - status: {health: {status: Healthy}}
  - operation: {sync: {revision: v3}, initiatedBy: {username: bosun}}
invalid:
  - spec: null
  - spec: {project: null}
  - spec: {project: 5}
  - spec: {destination: here}
  - spec: {source: {repoURL: null}}
  - spec: {source: {targetRevison: v1}}
  - spec: {revisionHistoryLimit: 1.5}
  - spec: {info: [{name: lonely}]}
  - status: {reconciledAt: yesterday}
jsonPatches:
  - [{op: move, from: /spec/source/path, path: /spec/source/chart}]
  - [{op: replace, path: /spec/source/path, value: null}]
  - [{op: remove, path: /spec/destination}]
