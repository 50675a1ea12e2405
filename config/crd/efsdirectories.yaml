apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: efsdirectories.efs-operator.io
spec:
  group: efs-operator.io
  names:
    kind: EfsDirectory
    plural: efsdirectories
    shortNames:
    - efsdir
    singular: efsdirectory
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.claim.namespace
      name: Namespace
      type: string
    - jsonPath: .spec.claim.name
      name: Claim
      type: string
    - jsonPath: .spec.path
      name: Path
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: The record of a directory that a class gave to a claim. It is named after the claim's PersistentVolume, and outlasts it. The operator writes it, and `efs-operator prune` removes it.
        properties:
          spec:
            description: Where the files are, and all that it takes to give them a volume again.
            properties:
              accessModes:
                description: The volume's access modes.
                items:
                  type: string
                type: array
              capacity:
                description: The volume's size, which EFS does not enforce.
                type: string
              claim:
                description: The claim that has it, or had it last.
                properties:
                  name:
                    description: Its name.
                    type: string
                  namespace:
                    description: Its namespace.
                    type: string
                required:
                - namespace
                - name
                type: object
              fileSystemId:
                description: The file system that holds it.
                type: string
              mountOptions:
                description: The volume's mount options.
                items:
                  type: string
                nullable: true
                type: array
              owner:
                description: Who owns it, and does all I/O in it.
                properties:
                  gid:
                    description: The group id of all access, from 0 to 4294967295. Required.
                    format: int64
                    maximum: 4294967295.0
                    minimum: 0.0
                    type: integer
                  uid:
                    description: The user id of all access, from 0 to 4294967295. Required.
                    format: int64
                    maximum: 4294967295.0
                    minimum: 0.0
                    type: integer
                required:
                - uid
                - gid
                type: object
              path:
                description: From the file system's root. At most 256 characters.
                maxLength: 256
                type: string
              permissions:
                description: Its mode when it was made, in octal.
                type: string
              provisioner:
                description: Who made the volume, and so who deletes it.
                enum:
                - Driver
                - Operator
                type: string
              reclaimPolicy:
                description: The volume's reclaim policy.
                enum:
                - Delete
                - Retain
                type: string
              storage:
                description: The EfsStorage whose class handed it out.
                type: string
              storageClass:
                description: The volume's class.
                type: string
            required:
            - storage
            - fileSystemId
            - path
            - owner
            - permissions
            - claim
            - storageClass
            - provisioner
            - reclaimPolicy
            - capacity
            - accessModes
            type: object
            x-kubernetes-validations:
            - message: a record's path and owner cannot change
              rule: self.path == oldSelf.path && self.owner.uid == oldSelf.owner.uid && self.owner.gid == oldSelf.owner.gid
          status:
            default:
              state: Bound
            description: Whether a claim has them. This is no subresource, so that an export carries it along.
            properties:
              releasedAt:
                description: When the operator saw that its claim had gone.
                format: date-time
                nullable: true
                type: string
              state:
                default: Bound
                description: "`Bound`, or `Released` once its claim has gone."
                enum:
                - Bound
                - Released
                type: string
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.fileSystemId
    - jsonPath: .spec.claim.namespace
    served: true
    storage: true
