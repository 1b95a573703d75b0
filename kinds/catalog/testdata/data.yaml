- name: ConfigMap keys
  resource: configmaps
  steps:
    - create: {data: {"a b": x, "..": x}, binaryData: {c/d: eA==}}
      refused: ["data[a b] Invalid", "data[..] Invalid", "binaryData[c/d] Invalid"]
    - create: {data: {k: x}, binaryData: {k: eA==}}
      refused: ["data[k] Invalid"]
    - create: {data: {k: x, .l: ""}, binaryData: {m: eA==}}
      want: {metadata: {generation: null}, data: {k: x, .l: ""}}
      row: {Data: 3}

- name: immutable ConfigMap
  resource: configmaps
  steps:
    - create: {immutable: true, data: {k: x}}
    - patch: {immutable: false, data: {k: z}, binaryData: {m: eA==}}
      refused: [immutable Forbidden, data Forbidden, binaryData Forbidden]
    - patch: {metadata: {labels: {still: allowed}}}

- name: stringData
  resource: secrets
  steps:
    - create: {data: {kept: b2xk, both: b2xk}, stringData: {both: new, empty: ""}}
      want: {type: Opaque, data: {kept: b2xk, both: bmV3, empty: ""}, stringData: null}
      row: {Type: Opaque, Data: 3}
      selects: {type=Opaque: [a], type!=Opaque: []}
    - patch: {stringData: {both: new}}
      unchanged: true
    - patch: {type: example.com/own}
      refused: [type Invalid]
    - patch: {immutable: true}
    - patch: {stringData: {both: newer}, immutable: null}
      refused: [data Forbidden, immutable Forbidden]
    - name: applied
      apply: {stringData: {k: new}}
      want: {data: {k: bmV3}, stringData: null}
    - name: bare
      create: {}
      want: {data: null}

- name: Secret types
  resource: secrets
  steps:
    - create: {type: kubernetes.io/tls, stringData: {tls.crt: x}}
      refused: ["data[tls.key] Required"]
    - create: {type: kubernetes.io/ssh-auth, stringData: {ssh-privatekey: ""}}
      refused: ["data[ssh-privatekey] Required"]
    - create: {type: kubernetes.io/basic-auth}
      refused: ["data[username] Required", "data[password] Required"]
    - create: {type: kubernetes.io/dockercfg}
      refused: ["data[.dockercfg] Required"]
    - create: {type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: "[]"}}
      refused: ["data[.dockerconfigjson] Invalid"]
    - create: {type: kubernetes.io/service-account-token}
      refused: ["metadata.annotations[kubernetes.io/service-account.name] Required"]
    - {name: basic, create: {type: kubernetes.io/basic-auth, stringData: {password: ""}}}
    - {name: pull, create: {type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: ' {"auths":{}}'}}}
    - {name: release, create: {type: helm.sh/release.v1}}

- name: ServiceAccount
  resource: serviceaccounts
  steps:
    - create: {secrets: [{name: s, namespace: elsewhere, kind: Secret}]}
      want: {secrets: [{name: s, namespace: null, kind: null}]}
      row: {Secrets: 1}
    - {name: bare, create: {}, row: {Secrets: 0}}
