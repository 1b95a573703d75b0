# Where decklog answers otherwise than kube-apiserver, on purpose.
- name: names that clash
  resource: customresourcedefinitions.apiextensions.k8s.io
  steps:
    - name: boats.fleet.example
      create:
        spec:
          group: fleet.example
          scope: Cluster
          names: {kind: Boat, plural: boats, shortNames: [bt]}
          versions: &versions [{name: v1, served: true, storage: true, schema: &schema {openAPIV3Schema: {type: object}}}]
    - name: boat.fleet.example
      create:
        spec:
          group: fleet.example
          scope: Cluster
          names: {kind: BoatList, plural: boat, singular: one, shortNames: [bt]}
          versions: *versions
      refused: [spec.names.plural Invalid, spec.names.kind Invalid, "spec.names.shortNames[0] Invalid"]
    - name: boats.navy.example
      create: {spec: {group: navy.example, scope: Cluster, names: {kind: Boat, plural: boats}, versions: *versions}}
    - name: applications.argoproj.io
      create:
        spec: {group: argoproj.io, scope: Namespaced, names: {kind: Application, plural: applications}, versions: *versions}
      refused: [spec.names.plural Invalid, spec.names.singular Invalid, spec.names.kind Invalid, spec.names.listKind Invalid]
    - name: rollouts.argoproj.io
      create: {spec: {group: argoproj.io, scope: Namespaced, names: {kind: Rollout, plural: rollouts}, versions: *versions}}
    - name: rollouts.argoproj.io
      patch: {spec: {names: {shortNames: [app]}}}
      refused: ["spec.names.shortNames[0] Invalid"]
    - name: rollouts.argoproj.io
      patch:
        spec:
          conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: "https://hook.example"}}}
      refused: [spec.conversion.strategy Forbidden]
    - name: rollouts.argoproj.io
      patch:
        spec:
          versions:
            - name: v1
              served: true
              storage: true
              schema: *schema
              additionalPrinterColumns: [{name: Broken, type: string, jsonPath: ".spec["}]
      refused: ["spec.versions[0].additionalPrinterColumns[0].jsonPath Invalid"]
    - name: rollouts.argoproj.io
      patch: {status: {conditions: []}}
      subresource: status
      unchanged: true
      want: {status: {conditions: [{type: NamesAccepted, status: "True"}, {type: Established, status: "True"}]}}

- name: namespace finalizers
  resource: namespaces
  steps:
    - {create: {spec: {finalizers: [example.com/hold]}}, refused: ["spec.finalizers[0] Invalid"]}

- name: a bound claim grows without a storage class
  resource: persistentvolumeclaims
  steps:
    - create: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
    - {patch: &grow {spec: {resources: {requests: {storage: 2Gi}}}}, refused: [spec Forbidden]}
    - {patch: {status: {phase: Bound}}, subresource: status}
    - {patch: *grow, want: *grow}

- name: a key pair that is none
  resource: secrets
  steps:
    - create: {type: kubernetes.io/tls, stringData: {tls.crt: x, tls.key: z}}
      warnings: ["tls: tls.crt and tls.key are not a PEM certificate and its private key"]

- name: no warning of a deprecated annotation
  resource: persistentvolumeclaims
  steps:
    - name: annotated
      create:
        metadata: {annotations: {volume.beta.kubernetes.io/storage-class: slow}}
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
      row: {StorageClass: slow}
