apiVersion: v1
kind: Secret
base: {}
valid:
  - data: {password: Ym93bGluZQ==}
  - data: {password: aGl0Y2g=, empty: ""}
  - data: {password: null}
  - stringData: {password: reef}
  - stringData: {username: bosun}
  - immutable: true
  - type: Opaque
  - type: example.com/custom
  - {type: kubernetes.io/basic-auth, stringData: {username: bosun}}
  - {type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: "{}"}}
invalid:
  - data: {password: "not base64"}
  - stringData: {"not a key": x}
  - type: kubernetes.io/tls
  - type: kubernetes.io/ssh-auth
  - type: kubernetes.io/service-account-token
  - {type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: "{"}}
jsonPatches:
  - [{op: copy, from: /data/password, path: /data/previous}]
fieldSelectors: [type=Opaque, type!=Opaque]
