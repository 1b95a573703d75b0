# Each test replaces GROUP with one of its own.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gadgets.GROUP
spec:
  group: GROUP
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets, singular: gadget}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
        scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}
      additionalPrinterColumns:
        - {name: Finish, type: string, jsonPath: .spec.finish}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              default: {replicas: 1}
              properties:
                finish: {type: string, default: matte, description: How the surface is treated.}
                replicas: {type: integer, default: 1}
              x-kubernetes-validations:
                - {rule: self.replicas <= 10, message: ten gadgets are plenty}
            status:
              type: object
              properties:
                replicas: {type: integer}
                observedGeneration: {type: integer}
                reconciledBy: {type: string}
