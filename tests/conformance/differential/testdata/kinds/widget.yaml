apiVersion: differential.example/v1
kind: Widget
scalable: true
custom: true
base:
  spec: {}
valid:
  - spec: {replicas: 3, finish: gloss}
  - spec: {replicas: null, finish: null}
  - spec: {limit: 2}
  - spec: {serial: A1}
  - spec: {serial: B2, note: short}
  - spec: {weight: 0.5, budget: 25%, since: "2026-01-15T09:30:00Z"}
  - spec: {weight: 2, budget: 9007199254740993}
  - spec: {tags: [red, round], steps: [cut, fold]}
  - spec: {tags: [heavy], steps: []}
  - spec: {sockets: [{name: left}]}
  - spec: {sockets: [{name: right, size: 10}, {name: left, size: 6}]}
  - spec: {limits: {cpu: 2}, match: {a: b}}
  - spec: {limits: {disk: 9}, match: {c: d}}
  - spec: {free: {deep: {list: [1, two, {three: 3.5}]}}}
  - spec: {template: {apiVersion: v1, kind: ConfigMap, metadata: {name: inner}, data: {k: v}}}
invalid:
  - spec: null
  - spec: {replicas: 11}
  - spec: {replicas: -1}
  - spec: {replicas: three}
  - spec: {finish: rusty}
  - spec: {serial: lower}
  - spec: {note: much too long for it}
  - spec: {since: yesterday}
  - spec: {budget: true}
  - spec: {tags: [twice, twice]}
  - spec: {sockets: [{name: twice}, {name: twice}]}
  - spec: {sockets: [{size: 1}]}
  - spec: {sockets: [{name: left, depth: 1}]}
  - spec: {template: {metadata: {name: inner}}}
statuses:
  - status: {phase: Cutting, replicas: 2, selector: tier=web}
  - status: {phase: Done}
  - status: {phase: Melted}
  - status: {surplus: 1}
jsonPatches:
  - [{op: add, path: /spec/sockets/-, value: {name: extra}}]
  - [{op: add, path: /spec/note, value: null}]
  - [{op: replace, path: /spec/finish, value: null}]
fieldSelectors: [spec.finish=gloss, spec.finish!=gloss, spec.replicas=1]
