---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: copystatuses.wsync.dev
spec:
  group: wsync.dev
  names:
    categories:
    - wsync
    kind: CopyStatus
    listKind: CopyStatusList
    plural: copystatuses
    shortNames:
    - wsc
    singular: copystatus
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .original.resource
      name: Resource
      type: string
    - jsonPath: .original.name
      name: Original
      type: string
    - jsonPath: .target
      name: Target
      type: string
    - jsonPath: .status.observedGeneration
      name: Observed
      type: string
    - jsonPath: .rolledOut
      name: Rolled-Out
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          CopyStatus is the status of one original's copy in one cluster. Agents write these
          for the namespaces that are on several targets, and they go with their originals.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          original:
            description: Original is the object in this namespace that the copy was
              made from.
            properties:
              name:
                description: Name is the original's name.
                type: string
              resource:
                description: Resource is plural.group.
                type: string
            required:
            - name
            - resource
            type: object
          rolledOut:
            description: |-
              RolledOut tells, for the kinds in the apps group, whether all of the copy's
              pods are updated and ready.
            type: boolean
          status:
            description: Status is the copy's, with the original's generations.
            type: object
            x-kubernetes-preserve-unknown-fields: true
          target:
            description: Target is the cluster that has the copy.
            type: string
        required:
        - original
        - target
        type: object
    served: true
    storage: true
    subresources: {}
