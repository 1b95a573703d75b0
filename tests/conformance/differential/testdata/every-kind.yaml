valid:
  - metadata: {labels: {tier: web}}
  - metadata: {labels: {tier: db, team: deck}}
  - metadata: {labels: {tier: null}}
  - metadata: {annotations: {example.com/note: "é <&> \u2028 \0"}}
  - metadata: {annotations: null, labels: {}}
  - metadata: {finalizers: [example.com/hold]}
  - metadata: {finalizers: [example.com/audit, example.com/hold]}
  - metadata: {finalizers: null}
invalid:
  - metadata: {labels: {tier: "not a value"}}
  - metadata: {labels: {tier: 5}}
  - metadata: {annotations: {"not a key": x}}
  - metadata: {finalizers: [unqualified]}
  - metadata: {name: Not_A_Name}
  - metadata: {namespace: default}
  - metadata: {ownerReferences: [{name: incomplete}]}
  - metadata: {lables: {tier: web}}
  - surplus: true
strategic:
  - metadata: {labels: {$patch: replace, team: engine}}
  - metadata: {$deleteFromPrimitiveList/finalizers: [example.com/hold]}
jsonPatches:
  - [{op: add, path: /metadata/labels, value: {tier: web}}]
  - [{op: test, path: /metadata/labels/tier, value: web}, {op: replace, path: /metadata/labels/tier, value: db}]
  - [{op: copy, from: /metadata/labels, path: /metadata/annotations}]
  - [{op: remove, path: /metadata/finalizers/0}]
  - [{op: test, path: /metadata/resourceVersion, value: $VERSION}, {op: add, path: /metadata/annotations, value: {seen: "yes"}}]
  - [{op: replace, path: /metadata/managedFields, value: [{}]}]
  - [{op: replace, path: /metadata/generation, value: 40}]
  - [{op: add, path: /surplus, value: 1}]
  - [{op: shuffle, path: /metadata}]
  - {op: remove, path: /metadata/labels}
  - []
fieldSelectors:
  - metadata.name=a
  - metadata.name!=b,metadata.namespace=$NAMESPACE
  - spec.unheardOf=1
