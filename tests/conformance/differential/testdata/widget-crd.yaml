apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.differential.example
spec:
  group: differential.example
  scope: Namespaced
  names: {kind: Widget, plural: widgets, singular: widget}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
        scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas, labelSelectorPath: .status.selector}
      selectableFields:
        - jsonPath: .spec.finish
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              x-kubernetes-validations:
                - {rule: self.replicas <= self.limit, fieldPath: .replicas, message: is above the limit}
              properties:
                replicas: {type: integer, minimum: 0, default: 1}
                limit: {type: integer, default: 10}
                finish: {type: string, enum: [matte, gloss], default: matte}
                serial:
                  type: string
                  pattern: ^[A-Z][0-9]+$
                  x-kubernetes-validations:
                    - {rule: self == oldSelf, message: cannot change}
                note: {type: string, nullable: true, maxLength: 10}
                since: {type: string, format: date-time}
                weight: {type: number}
                budget: {x-kubernetes-int-or-string: true}
                tags: {type: array, x-kubernetes-list-type: set, items: {type: string}}
                steps: {type: array, items: {type: string}}
                limits: {type: object, additionalProperties: {type: integer}}
                match: {type: object, x-kubernetes-map-type: atomic, additionalProperties: {type: string}}
                free: {type: object, x-kubernetes-preserve-unknown-fields: true}
                template: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
                sockets:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string}
                      size: {type: integer, default: 8}
            status:
              type: object
              properties:
                phase: {type: string, enum: [Cutting, Done]}
                replicas: {type: integer}
                selector: {type: string}
