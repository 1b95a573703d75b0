apiVersion: v1
kind: ConfigMap
base: {}
valid:
  - data: {greeting: ahoy}
  - data: {greeting: avast, empty: ""}
  - data: {greeting: null}
  - data: {settings.yaml: "a: 1\nb: 2\n"}
  - data: {}
  - binaryData: {logo: AAEC}
  - binaryData: {greeting: AAEC}
  - immutable: true
  - immutable: false
invalid:
  - data: {"not a key": x}
  - data: {"..": x}
  - data: {count: 5}
  - binaryData: {logo: "not base64"}
  - date: {greeting: ahoy}
jsonPatches:
  - [{op: move, from: /data/greeting, path: /data/farewell}]
  - [{op: add, path: /data, value: {}}]
