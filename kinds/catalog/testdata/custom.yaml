- name: definition
  resource: &definitions customresourcedefinitions.apiextensions.k8s.io
  steps:
    - name: &boats boats.fleet.example
      apply: &definition
        spec:
          group: fleet.example
          scope: Namespaced
          names: {kind: Boat, plural: boats, shortNames: [bt]}
          versions:
            - &v1
              name: v1
              served: true
              storage: true
              schema: &schema
                openAPIV3Schema:
                  type: object
                  properties:
                    spec:
                      type: object
                      x-kubernetes-validations: [{rule: "!has(self.crew) || self.crew != 13"}]
                      properties:
                        rig: {type: string, default: sloop, enum: [sloop, ketch]}
                        crew: {type: integer, maximum: 10000000000}
                        length: {type: number, minimum: 0.5}
                        afloat: {type: boolean}
                        launched: {type: string}
                        sails: {type: array, items: {type: string}}
                    status: {type: object, x-kubernetes-preserve-unknown-fields: true}
              subresources:
                status: {}
                scale: {specReplicasPath: .spec.crew, statusReplicasPath: .status.aboard, labelSelectorPath: .status.of}
              selectableFields: [{jsonPath: .spec.rig}, {jsonPath: .spec.crew}, {jsonPath: .spec.afloat}]
              additionalPrinterColumns:
                - {name: Rig, type: string, jsonPath: .spec.rig}
                - {name: Crew, type: integer, jsonPath: .spec.crew}
                - {name: Length, type: number, jsonPath: .spec.length}
                - {name: Whole, type: integer, jsonPath: .spec.length}
                - {name: Afloat, type: boolean, jsonPath: .spec.afloat}
                - {name: Mistyped, type: integer, jsonPath: .spec.rig}
                - {name: Launched, type: date, jsonPath: .spec.launched}
                - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
                - {name: Sails, type: string, jsonPath: .spec.sails}
                - {name: Sail, type: string, jsonPath: ".spec.sails[*]"}
                - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
                - {name: Port, type: string, jsonPath: '.metadata.labels.fleet\.example/port'}
                - {name: Anywhere, type: string, jsonPath: ..length}
      want:
        metadata: {generation: 1}
        spec: {names: {singular: boat, listKind: BoatList}, conversion: {strategy: None}}
        status:
          acceptedNames: {kind: Boat, listKind: BoatList, plural: boats, singular: boat, shortNames: [bt]}
          storedVersions: [v1]
          conditions: [{type: NamesAccepted, status: "True"}, {type: Established, status: "True"}]
    - {name: *boats, apply: *definition, unchanged: true}
    - {name: *boats, patch: {metadata: {labels: {a: b}}}, want: {metadata: {generation: 1}}}
    - {name: *boats, patch: {spec: {scope: Cluster}}, refused: [spec.scope Invalid]}
    - name: *boats
      patch: {spec: {names: {shortNames: [b]}}}
      want: {metadata: {generation: 2}, status: {acceptedNames: {shortNames: [b]}}}
    - name: *boats
      patch: {spec: {versions: [&v2 {name: v2, served: true, storage: true, schema: *schema}]}}
      refused: ["status.storedVersions[0] Invalid"]
    - name: *boats
      patch: {spec: {versions: [{name: v1, served: true, storage: false, schema: *schema}, *v2]}}
      want: {status: {storedVersions: [v1, v2]}}
    - {name: *boats, patch: {status: {storedVersions: [v2]}}, subresource: status}
    - {name: *boats, patch: {spec: {versions: [*v2]}}, want: {status: {storedVersions: [v2]}}}

- name: bad definitions
  resource: *definitions
  steps:
    - {name: wrong.fleet.example, create: *definition, refused: [metadata.name Invalid]}
    - name: *boats
      create:
        spec:
          group: fleet.example
          scope: Namespaced
          names: {kind: Boat, plural: boats}
          versions: [{name: v1, served: true, storage: true}]
      refused: ["spec.versions[0].schema.openAPIV3Schema Required"]
    - name: *boats
      create:
        spec:
          group: fleet.example
          scope: Namespaced
          preserveUnknownFields: true
          names: {kind: Boat, plural: boats}
          versions: [*v2]
      refused: [spec.preserveUnknownFields Invalid]
    - name: boats.fleet.k8s.io
      create: {spec: {group: fleet.k8s.io, scope: Cluster, names: {kind: Boat, plural: boats}, versions: [*v2]}}
      refused: ["metadata.annotations[api-approved.kubernetes.io] Required"]
    - name: *boats
      create:
        spec:
          group: fleet.example
          scope: Cluster
          names: {kind: Boat, plural: boats}
          versions:
            - name: v1
              served: true
              storage: true
              schema: {openAPIV3Schema: {type: object, properties: {flag: {type: string, format: signal}}}}
      warnings: ['unrecognized format "signal"']

- name: objects
  resource: *boats
  steps:
    - {resource: *definitions, name: *boats, create: *definition}
    - create:
        metadata: {labels: {fleet.example/port: brest}}
        spec: {crew: 3, length: 9.5, afloat: true, launched: soon, sails: [main, jib], engine: none}
        status: {aboard: 1}
      warnings: ['unknown field "spec.engine"']
      want: {metadata: {generation: 1}, spec: {rig: sloop, engine: null}, status: null}
      row:
        {Name: a, Rig: sloop, Crew: 3, Length: 9.5, Whole: 9, Afloat: true, Mistyped: null, Launched: <invalid>, Age: 60m,
         Sails: '["main","jib"]', Sail: main, Ready: null, Port: brest, Anywhere: "9.5"}
    - name: b
      create: {spec: {rig: ketch}}
      row: {Crew: null, Launched: null, Sail: null, Port: null}
      selects: {spec.rig=ketch: [b], spec.crew=3: [a], spec.afloat=true: [a], spec.afloat=: [b]}
    - patch: {status: {conditions: [{type: Moored, status: "False"}, {type: Ready, status: "True"}]}}
      subresource: status
      want: {metadata: {generation: 1}}
      row: {Ready: "True"}
    - {patch: {spec: {replicas: 5}}, subresource: scale, want: {metadata: {generation: 2}, spec: {crew: 5}}}
    - {patch: {spec: {crew: 13}}, refused: [spec Invalid]}
    - {patch: {spec: {crew: -1}}, refused: [.spec.crew Invalid]}
    - {patch: {spec: {crew: 3000000000}}, refused: [.spec.crew Invalid]}
    - {patch: {status: {aboard: many, of: 1}}, subresource: status, refused: [.status.aboard Invalid, .status.of Invalid]}
    - {replace: {spec: {}}, refused: [metadata.resourceVersion Invalid]}
