apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: efsstorages.efs-operator.io
spec:
  group: efs-operator.io
  names:
    kind: EfsStorage
    plural: efsstorages
    shortNames:
    - efs
    singular: efsstorage
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .status.fileSystemId
      name: FileSystem
      type: string
    - jsonPath: .status.zones
      name: Zones
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.deletionPolicy
      name: DeletionPolicy
      priority: 1
      type: string
    - jsonPath: .status.borrowed
      name: Borrowed
      priority: 1
      type: boolean
    - jsonPath: .status.warningCount
      name: Warnings
      priority: 1
      type: integer
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: "Working Amazon EFS storage for this cluster: a file system, its network path, the CSI driver's credentials, StorageClasses and fixed volumes."
        properties:
          metadata:
            properties:
              name:
                maxLength: 63
                type: string
            type: object
          spec:
            description: "What is wanted. Every field is optional: an empty spec gives an encrypted file system, a mount target in each zone and one StorageClass."
            nullable: true
            properties:
              deletionPolicy:
                description: "What deleting this object removes besides its StorageClasses. `Retain`: nothing. `RetainFileSystem`: its volumes, mount targets and security group. `Delete`: those, and the file system with all its data, whatever deleted the object (a prune, or removal of the CRD). The last two wait while the file system is in use. Default: `Retain`."
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: write Retain or RetainFileSystem or Delete
                  rule: self in ['Retain', 'RetainFileSystem', 'Delete']
              dynamicProvisioning:
                description: "Whether claims get volumes from a StorageClass. With `false` there is no StorageClass and no need of the driver's controller. Default: `true`."
                nullable: true
                type: boolean
              fileSystem:
                description: "The file system. Default: a new one, encrypted and backed up, with Elastic throughput and a policy that requires TLS."
                nullable: true
                properties:
                  availabilityZone:
                    description: "Keep the data in this one zone, such as `eu-west-1a` (One Zone storage). Classes and volumes then confine their pods to it. Frozen once `status.fileSystemId` is set. Default: Regional storage. At most 64 characters."
                    maxLength: 64
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: write an Availability Zone's name such as eu-west-1a, not a zone id, a Local Zone or a region
                      rule: self.matches(r'^([a-z]{2,4}(-[a-z]+)+-[0-9]+[a-z])$')
                  backup:
                    description: "Whether AWS Backup takes its automatic daily backups. Default: `true`."
                    nullable: true
                    type: boolean
                  id:
                    description: "An existing file system to use, such as `fs-0123456789abcdef0`. Unless it carries this object's tags it is borrowed: it gets classes and access points, and nothing else of it is changed or deleted. Once `status.fileSystemId` is set it can change only to that id, or while the file system is lost. Default: create one. At most 43 characters."
                    maxLength: 43
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: write a bare id such as fs-0123456789abcdef0, not a name or an ARN
                      rule: self.matches(r'^(fs-[0-9a-f]{8,40})$')
                  kmsKeyId:
                    description: "The symmetric KMS key that encrypts a new file system: a key id, an alias or an ARN. Frozen once `status.fileSystemId` is set. Default: AWS's own key for EFS. At most 2048 characters."
                    maxLength: 2048
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: write a KMS key's id, an alias such as alias/storage, or the ARN of either
                      rule: self.matches(r'^(([0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|mrk-[0-9a-f]{32})|alias/[a-zA-Z0-9/_-]+|arn:aws[-a-z]*:kms:[a-z0-9-]+:[0-9]{12}:(key/([0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|mrk-[0-9a-f]{32})|alias/[a-zA-Z0-9/_-]+))$')
                  lifecycle:
                    description: "When files move to cheaper storage. Default: never."
                    nullable: true
                    properties:
                      archiveAfterDays:
                        description: "Move a file to Archive after this many days without use: 1, 7, 14, 30, 60, 90, 180, 270 or 365, and more than `infrequentAccessAfterDays`. Needs Elastic throughput and Regional storage. Default: never."
                        format: int64
                        maximum: 4294967295.0
                        minimum: 0.0
                        nullable: true
                        type: integer
                        x-kubernetes-validations:
                        - message: "write one of 1, 7, 14, 30, 60, 90, 180, 270, 365: EFS takes no other"
                          rule: self in [1, 7, 14, 30, 60, 90, 180, 270, 365]
                      infrequentAccessAfterDays:
                        description: "Move a file to Infrequent Access after this many days without use: 1, 7, 14, 30, 60, 90, 180, 270 or 365. Default: never."
                        format: int64
                        maximum: 4294967295.0
                        minimum: 0.0
                        nullable: true
                        type: integer
                        x-kubernetes-validations:
                        - message: "write one of 1, 7, 14, 30, 60, 90, 180, 270, 365: EFS takes no other"
                          rule: self in [1, 7, 14, 30, 60, 90, 180, 270, 365]
                      primaryOnAccess:
                        description: "Whether a file moves back to Standard storage when it is next used. Default: `false`."
                        nullable: true
                        type: boolean
                    type: object
                    x-kubernetes-validations:
                    - message: write an archiveAfterDays that is greater than infrequentAccessAfterDays
                      rule: "!has(self.archiveAfterDays) || !has(self.infrequentAccessAfterDays) || self.archiveAfterDays > self.infrequentAccessAfterDays"
                  performanceMode:
                    description: "`GeneralPurpose`, or the slower `MaxIO` of the previous generation, which excludes Elastic throughput, Archive and One Zone. Frozen once `status.fileSystemId` is set. Default: `GeneralPurpose`."
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: write GeneralPurpose or MaxIO
                      rule: self in ['GeneralPurpose', 'MaxIO']
                  policy:
                    description: "The file system policy. Default: a client that the security group admits may mount only through an access point, and only over TLS."
                    nullable: true
                    properties:
                      anonymousMounts:
                        description: "What a client may mount without signing with IAM, as pods do: `AccessPoints`, `Any` directory, the root included, or `None` but what `statements` allow. Default: `None` beside an `Allow` among the statements, else `Any` with `requireTls: false`, else `AccessPoints`."
                        nullable: true
                        type: string
                        x-kubernetes-validations:
                        - message: write AccessPoints or Any or None
                          rule: self in ['AccessPoints', 'Any', 'None']
                      requireTls:
                        description: "Whether mounts without TLS are refused. With `false`, `anonymousMounts: Any` and no statements, the file system has no policy at all. Default: `true`."
                        nullable: true
                        type: boolean
                      statements:
                        description: "Policy statements in IAM's own spelling, each with `Effect`, `Principal` or `NotPrincipal`, and `Action` or `NotAction`. An `Allow` among them replaces the operator's, unless `anonymousMounts` is written. AWS takes 20,000 characters in all. Default: none. At most 32 entries."
                        items:
                          allOf:
                          - oneOf:
                            - required:
                              - Principal
                            - required:
                              - NotPrincipal
                          - oneOf:
                            - required:
                              - Action
                            - required:
                              - NotAction
                          properties:
                            Action:
                              description: An action or a list of them, such as `elasticfilesystem:ClientMount`. Required, unless `NotAction` is set.
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                            Condition:
                              description: "When the statement applies. Default: always."
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                            Effect:
                              description: "`Allow` or `Deny`. Required."
                              enum:
                              - Allow
                              - Deny
                              type: string
                            NotAction:
                              description: The actions that it is not about. Required, unless `Action` is set.
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                            NotPrincipal:
                              description: Whom it is not about. Required, unless `Principal` is set.
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                            Principal:
                              description: "Whom the statement is about, such as `{AWS: \"*\"}`. Required, unless `NotPrincipal` is set."
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                            Resource:
                              description: "The file system's ARN. Default: this file system."
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                            Sid:
                              description: "A name for the statement. Default: none. At most 256 characters."
                              maxLength: 256
                              nullable: true
                              type: string
                          required:
                          - Effect
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        maxItems: 32
                        nullable: true
                        type: array
                    type: object
                  replication:
                    description: "Keep a read-only replica. The operator never deletes a replica, and does not restart a replication that someone ended. Default: none."
                    nullable: true
                    properties:
                      availabilityZone:
                        description: "Keep the replica in this one zone of that region. Default: Regional storage. At most 64 characters."
                        maxLength: 64
                        nullable: true
                        type: string
                        x-kubernetes-validations:
                        - message: write an Availability Zone's name such as eu-west-1a, not a zone id, a Local Zone or a region
                          rule: self.matches(r'^([a-z]{2,4}(-[a-z]+)+-[0-9]+[a-z])$')
                      kmsKeyId:
                        description: "The KMS key in that region that encrypts the replica: a key id, an alias or an ARN. Default: AWS's own key for EFS. At most 2048 characters."
                        maxLength: 2048
                        nullable: true
                        type: string
                        x-kubernetes-validations:
                        - message: write a KMS key's id, an alias such as alias/storage, or the ARN of either
                          rule: self.matches(r'^(([0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|mrk-[0-9a-f]{32})|alias/[a-zA-Z0-9/_-]+|arn:aws[-a-z]*:kms:[a-z0-9-]+:[0-9]{12}:(key/([0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|mrk-[0-9a-f]{32})|alias/[a-zA-Z0-9/_-]+))$')
                      region:
                        description: The replica's region, such as `eu-central-1`. Required. At most 64 characters.
                        maxLength: 64
                        type: string
                        x-kubernetes-validations:
                        - message: write a region's name, such as eu-central-1
                          rule: self.matches(r'^([a-z]{2,4}(-[a-z]+)+-[0-9]+)$')
                    required:
                    - region
                    type: object
                    x-kubernetes-validations:
                    - message: write an availabilityZone of the replica's region
                      rule: "!has(self.availabilityZone) || self.availabilityZone.startsWith(self.region)"
                    - message: write a kmsKeyId of the replica's region
                      rule: "!has(self.kmsKeyId) || !self.kmsKeyId.startsWith('arn:') || self.kmsKeyId.contains(':kms:' + self.region + ':')"
                  throughput:
                    description: "How throughput is allotted and billed. Default: Elastic, or Bursting with `MaxIO`."
                    nullable: true
                    properties:
                      mode:
                        description: "`Elastic`, `Bursting` or `Provisioned`. AWS can refuse a further change for 24 hours. Default: `Elastic`, or `Bursting` with `MaxIO`."
                        nullable: true
                        type: string
                        x-kubernetes-validations:
                        - message: write Elastic or Bursting or Provisioned
                          rule: self in ['Elastic', 'Bursting', 'Provisioned']
                      provisionedMiBps:
                        description: "The throughput in MiB/s, from 1 to 3414 (less in some regions). Required with `mode: Provisioned`, and refused without it."
                        format: int64
                        maximum: 3414.0
                        minimum: 1.0
                        nullable: true
                        type: integer
                    type: object
                    x-kubernetes-validations:
                    - message: "mode: Provisioned needs an amount: write provisionedMiBps"
                      rule: "!(has(self.mode) && self.mode == 'Provisioned') || has(self.provisionedMiBps)"
                    - message: "write mode: Provisioned, or remove provisionedMiBps"
                      rule: (has(self.mode) && self.mode == 'Provisioned') || !has(self.provisionedMiBps)
                type: object
                x-kubernetes-validations:
                - message: "MaxIO cannot have Elastic throughput: remove performanceMode, or write throughput.mode: Bursting or Provisioned"
                  rule: "(!has(self.performanceMode) || self.performanceMode != 'MaxIO') || (has(self.throughput) && has(self.throughput.mode) ? self.throughput.mode : 'Bursting') != 'Elastic'"
                - message: "MaxIO cannot be One Zone storage: remove performanceMode or availabilityZone"
                  rule: (!has(self.performanceMode) || self.performanceMode != 'MaxIO') || !has(self.availabilityZone)
                - message: "Archive needs Elastic throughput and GeneralPurpose performance: remove lifecycle.archiveAfterDays, or remove throughput and performanceMode"
                  rule: "!(has(self.lifecycle) && has(self.lifecycle.archiveAfterDays)) || (!has(self.performanceMode) || self.performanceMode != 'MaxIO') && (has(self.throughput) && has(self.throughput.mode) ? self.throughput.mode : 'Elastic') == 'Elastic'"
                - message: "One Zone storage has no Archive: remove lifecycle.archiveAfterDays or availabilityZone"
                  rule: "!(has(self.lifecycle) && has(self.lifecycle.archiveAfterDays)) || !has(self.availabilityZone)"
              network:
                description: "The path from clients to the file system. Default: a mount target in each zone of the cluster's VPC, open to the cluster's nodes."
                nullable: true
                properties:
                  allow:
                    description: "Who may reach port 2049 through the operator's security group. The entries add up. Default: only the cluster's nodes."
                    nullable: true
                    properties:
                      cidrs:
                        description: "IPv4 or IPv6 ranges to admit, such as `10.1.0.0/16`. Host bits are ignored. Default: none. At most 60 entries."
                        items:
                          maxLength: 49
                          type: string
                          x-kubernetes-validations:
                          - message: write a range such as 10.0.0.0/16 or 2001:db8::/56; one IPv4 address ends in /32
                            rule: isCIDR(self)
                        maxItems: 60
                        nullable: true
                        type: array
                      clusterSecurityGroup:
                        description: "Whether to admit the EKS cluster security group, which managed nodes and Fargate pods carry. Default: `false`."
                        nullable: true
                        type: boolean
                      nodes:
                        description: "Whether to admit the cluster's nodes, by their security groups. It adds nothing beside `vpc: true`. Default: `true`, or `false` where `vpc: false` is written."
                        nullable: true
                        type: boolean
                      prefixListIds:
                        description: "Managed prefix lists to admit. Each counts against AWS's quota of rules at its maximum size. Default: none. At most 60 entries."
                        items:
                          maxLength: 43
                          type: string
                          x-kubernetes-validations:
                          - message: write a bare id such as pl-0123456789abcdef0, not a name or an ARN
                            rule: self.matches(r'^(pl-[0-9a-f]{8,40})$')
                        maxItems: 60
                        nullable: true
                        type: array
                      securityGroupIds:
                        description: "Security groups whose members to admit. Default: none. At most 60 entries."
                        items:
                          maxLength: 43
                          type: string
                          x-kubernetes-validations:
                          - message: write a bare id such as sg-0123456789abcdef0, not a name or an ARN
                            rule: self.matches(r'^(sg-[0-9a-f]{8,40})$')
                        maxItems: 60
                        nullable: true
                        type: array
                      vpc:
                        description: "Whether to admit every CIDR of the VPC, secondary and IPv6 ones too. Writing `false` means only what is listed here. Default: `false`."
                        nullable: true
                        type: boolean
                    type: object
                    x-kubernetes-validations:
                    - message: "this admits nobody: write nodes: true, vpc: true, clusterSecurityGroup: true, cidrs, securityGroupIds or prefixListIds"
                      rule: "(has(self.nodes) ? self.nodes : !has(self.vpc)) || (has(self.vpc) ? self.vpc : false) || (has(self.clusterSecurityGroup) ? self.clusterSecurityGroup : false) || (has(self.cidrs) && size(self.cidrs) > 0) || (has(self.securityGroupIds) && size(self.securityGroupIds) > 0) || (has(self.prefixListIds) && size(self.prefixListIds) > 0)"
                  ipAddressType:
                    description: "The addresses of new mount targets: `IPv4`, `DualStack` or `IPv6`. Default: what the cluster and the subnet need."
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: write IPv4 or DualStack or IPv6
                      rule: self in ['IPv4', 'DualStack', 'IPv6']
                  securityGroupIds:
                    description: "Existing security groups for the mount targets, instead of one that the operator makes. They are never edited. Excludes `allow`. Default: none. At most 5 entries."
                    items:
                      maxLength: 43
                      type: string
                      x-kubernetes-validations:
                      - message: write a bare id such as sg-0123456789abcdef0, not a name or an ARN
                        rule: self.matches(r'^(sg-[0-9a-f]{8,40})$')
                    maxItems: 5
                    nullable: true
                    type: array
                  subnets:
                    description: "Narrows the choice of subnets; each zone that keeps one gets a mount target. A change never moves or removes a mount target. Default: every subnet of the VPC."
                    nullable: true
                    properties:
                      ids:
                        description: "Choose among these subnets only. Several in one zone are fine. Default: any. At most 64 entries."
                        items:
                          maxLength: 47
                          type: string
                          x-kubernetes-validations:
                          - message: write a bare id such as subnet-0123456789abcdef0, not a name or an ARN
                            rule: self.matches(r'^(subnet-[0-9a-f]{8,40})$')
                        maxItems: 64
                        nullable: true
                        type: array
                      matchTags:
                        additionalProperties:
                          maxLength: 256
                          nullable: true
                          type: string
                        description: "Choose among subnets that carry all of these tags. Default: any. At most 32 entries."
                        maxProperties: 32
                        nullable: true
                        type: object
                    type: object
                type: object
                x-kubernetes-validations:
                - message: "remove allow or securityGroupIds: allow sets the rules of the operator's own group, and securityGroupIds replaces that group. To admit a group's members, write allow.securityGroupIds"
                  rule: "!(has(self.securityGroupIds) && size(self.securityGroupIds) > 0) || !(has(self.allow) && has(self.allow.nodes) || has(self.allow) && has(self.allow.vpc) || has(self.allow) && has(self.allow.clusterSecurityGroup) || (has(self.allow) && has(self.allow.cidrs) && size(self.allow.cidrs) > 0) || (has(self.allow) && has(self.allow.securityGroupIds) && size(self.allow.securityGroupIds) > 0) || (has(self.allow) && has(self.allow.prefixListIds) && size(self.allow.prefixListIds) > 0))"
              observeOnly:
                description: "With `true` the operator changes nothing and holds deletion. Steps that are due show as the reason `ObserveOnly`. Default: `false`."
                nullable: true
                type: boolean
              storageClasses:
                description: "The StorageClasses, each of which gives every claim an access point of its own. Changing a class's parameters recreates it and leaves bound volumes as they are. Default: one, named after the object. At most 32 entries."
                items:
                  properties:
                    annotations:
                      additionalProperties:
                        maxLength: 4096
                        nullable: true
                        type: string
                      description: "Annotations for the StorageClass, with values of up to 4096 characters. The prefix `efs-operator.io/` and the default-class annotations are reserved. Default: none. At most 32 entries."
                      maxProperties: 32
                      nullable: true
                      type: object
                      x-kubernetes-validations:
                      - message: "write each key like tier or example.com/tier: an optional lower-case domain, then up to 63 letters, digits, '-', '_' and '.'"
                        rule: self.all(key, key.matches(r'^([a-z0-9]+((-+|\.)[a-z0-9]+)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && !key.matches('^[^/]{254}'))
                      - message: "choose another key: efs-operator.io/* is reserved for the operator"
                        rule: self.all(key, !key.startsWith('efs-operator.io/'))
                      - message: "remove the is-default-class annotation, and write default: true on the class instead"
                        rule: "!('storageclass.kubernetes.io/is-default-class' in self) && !('storageclass.beta.kubernetes.io/is-default-class' in self)"
                    basePath:
                      description: "The directory that holds the volumes' directories. A volume's whole path must fit 4 levels and 100 bytes, which without `subPathPattern` leaves 3 levels and 59 bytes for this. Default: `/dynamic_provisioning`. At most 100 characters."
                      maxLength: 100
                      nullable: true
                      type: string
                      x-kubernetes-validations:
                      - message: "remove $, { and }: only subPathPattern takes variables"
                        rule: "!self.matches('[${}]')"
                      - message: write a path, or leave the field out
                        rule: self != ''
                      - message: "write directory names that do not start with a dot: EFS refuses those"
                        rule: "!self.matches('(^|/)[.]')"
                      - message: "remove # < > ; ` | & ? ^ * and line breaks: EFS refuses them in a path"
                        rule: "!self.matches(r'[#<>;`|&?^*\\n]')"
                    default:
                      description: "Whether this is the cluster's default class. Any other default is demoted, and restored when this one ends. Only one class may say `true`. Default: `false`."
                      nullable: true
                      type: boolean
                    directoryPerms:
                      description: "The mode of each volume's directory, as three or four octal digits in quotes, such as `\"750\"`. The owner needs all of read, write and execute. Default: `\"700\"`."
                      nullable: true
                      pattern: ^[0-7]{3,4}$
                      x-kubernetes-int-or-string: true
                      x-kubernetes-validations:
                      - message: "write the mode in quotes, such as \"750\": YAML reads a bare 0755 as the number 493"
                        rule: type(self) in [string]
                      - message: "write three or four octal digits with a 7 for the owner, such as \"750\" or \"2775\": with less, the owner cannot use the directory"
                        rule: "!(type(self) in [string]) || size(self) in [3, 4] && int(self) / 100 % 10 == 7 && int(self) / 10 % 10 < 8 && int(self) % 10 < 8"
                    ensureUniqueDirectory:
                      description: "Whether a unique suffix of 37 characters follows `subPathPattern`. With `false`, claims with the same path share their files, so `owner` is required. Default: `true`."
                      nullable: true
                      type: boolean
                    extraParameters:
                      additionalProperties:
                        maxLength: 1024
                        nullable: true
                        type: string
                      description: "Further parameters for the driver, such as `reuseAccessPoint`, with values of up to 1024 characters. Keys that a field controls are refused. Excludes `provisioner: Operator`. Default: none. At most 32 entries."
                      maxProperties: 32
                      nullable: true
                      type: object
                      x-kubernetes-validations:
                      - message: remove the empty key
                        rule: "!('' in self)"
                      - message: "remove provisioningMode from extraParameters: it is always efs-ap"
                        rule: "!('provisioningMode' in self)"
                      - message: "remove fileSystemId, fileSystemIdConfigRef, fileSystemIdSecretRef from extraParameters: write spec.fileSystem.id"
                        rule: "!('fileSystemId' in self) && !('fileSystemIdConfigRef' in self) && !('fileSystemIdSecretRef' in self)"
                      - message: "remove enforceZoneAffinity from extraParameters: it follows from spec.fileSystem.availabilityZone"
                        rule: "!('enforceZoneAffinity' in self)"
                      - message: "remove gidRangeStart, gidRangeEnd from extraParameters: write the class's gidRange"
                        rule: "!('gidRangeStart' in self) && !('gidRangeEnd' in self)"
                      - message: "remove uid, gid from extraParameters: write the class's owner"
                        rule: "!('uid' in self) && !('gid' in self)"
                      - message: "remove basePath from extraParameters: write the class's basePath"
                        rule: "!('basePath' in self)"
                      - message: "remove directoryPerms from extraParameters: write the class's directoryPerms"
                        rule: "!('directoryPerms' in self)"
                      - message: "remove subPathPattern from extraParameters: write the class's subPathPattern"
                        rule: "!('subPathPattern' in self)"
                      - message: "remove ensureUniqueDirectory from extraParameters: write the class's ensureUniqueDirectory"
                        rule: "!('ensureUniqueDirectory' in self)"
                    gidRange:
                      description: "The numbers from which each volume's user and group id is picked. The driver uses no more than the first 10,000, and can give claims that are made together the same one. Excludes `owner`. Default: 50000 to 60000."
                      nullable: true
                      properties:
                        end:
                          description: The last number, above `start` and up to 4294967295. Required.
                          format: int64
                          maximum: 4294967295.0
                          minimum: 0.0
                          type: integer
                        start:
                          description: The first number, from 1. Required.
                          format: int64
                          maximum: 4294967295.0
                          minimum: 1.0
                          type: integer
                      required:
                      - start
                      - end
                      type: object
                      x-kubernetes-validations:
                      - message: write an end that is greater than start; for one fixed id, write owner instead of gidRange
                        rule: self.end > self.start
                    labels:
                      additionalProperties:
                        maxLength: 63
                        nullable: true
                        type: string
                        x-kubernetes-validations:
                        - message: write a label value of letters, digits, '-', '_' and '.', with a letter or digit at each end
                          rule: self.matches(r'^(|[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$')
                      description: "Labels for the StorageClass. The prefix `efs-operator.io/` is reserved. Default: none. At most 32 entries."
                      maxProperties: 32
                      nullable: true
                      type: object
                      x-kubernetes-validations:
                      - message: "write each key like tier or example.com/tier: an optional lower-case domain, then up to 63 letters, digits, '-', '_' and '.'"
                        rule: self.all(key, key.matches(r'^([a-z0-9]+((-+|\.)[a-z0-9]+)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && !key.matches('^[^/]{254}'))
                      - message: "choose another key: efs-operator.io/* is reserved for the operator"
                        rule: self.all(key, !key.startsWith('efs-operator.io/'))
                    mountOptions:
                      description: "Options for each mount, such as `iam`. The driver uses TLS unasked. Default: none. At most 32 entries."
                      items:
                        maxLength: 256
                        type: string
                        x-kubernetes-validations:
                        - message: remove the empty option
                          rule: self != ''
                        - message: remove accesspoint=, as each claim gets an access point of its own; for a shared one, write spec.volumes
                          rule: "!self.matches('(?i)^accesspoint=')"
                        - message: remove notls and crossaccount, with which the driver mounts none of a class's volumes
                          rule: "!self.matches('(?i)^(notls|crossaccount)$')"
                      maxItems: 32
                      nullable: true
                      type: array
                    name:
                      description: The StorageClass's name. Required. At most 253 characters.
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: write a name of lower-case letters, digits, '-' and '.', with a letter or digit at each end
                        rule: self.matches(r'^([a-z0-9]+((-+|\.)[a-z0-9]+)*)$')
                    namespaceSelector:
                      description: "The namespaces whose claims get volumes. One that stops matching keeps those that it has. Needs `provisioner: Operator`. Default: every namespace."
                      nullable: true
                      properties:
                        matchExpressions:
                          description: "Further tests of its labels, all of which must hold. Default: none. At most 16 entries."
                          items:
                            properties:
                              key:
                                description: The label. Required. At most 317 characters.
                                maxLength: 317
                                minLength: 1
                                type: string
                              operator:
                                description: "The test: `In`, `NotIn`, `Exists` or `DoesNotExist`. Required."
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: "The values for `In` and `NotIn`. Default: none. At most 64 entries."
                                items:
                                  maxLength: 63
                                  type: string
                                maxItems: 64
                                nullable: true
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - message: write values with In or NotIn, and none with Exists or DoesNotExist
                              rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                          maxItems: 16
                          nullable: true
                          type: array
                        matchLabels:
                          additionalProperties:
                            maxLength: 63
                            nullable: true
                            type: string
                          description: "Labels that a namespace must have. Kubernetes gives each its name as `kubernetes.io/metadata.name`. Default: none. At most 16 entries."
                          maxProperties: 16
                          nullable: true
                          type: object
                      type: object
                    owner:
                      description: "One user and group for all volumes. Excludes `gidRange`. Default: a number from `gidRange` for each."
                      nullable: true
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
                    provisioner:
                      description: "Who gives each claim its access point: `Driver`, the CSI driver's controller, or `Operator`, which also works on Fargate and lets a claim choose its owner. After a change, bound volumes stay with whoever made them. Default: `Driver`."
                      nullable: true
                      type: string
                      x-kubernetes-validations:
                      - message: write Driver or Operator
                        rule: self in ['Driver', 'Operator']
                    reclaimPolicy:
                      description: "What deleting a claim does to its PersistentVolume and access point: `Delete` or `Retain`. The files stay in both cases, unless the driver provisions and is configured to delete them. Default: `Delete`."
                      nullable: true
                      type: string
                      x-kubernetes-validations:
                      - message: write Delete or Retain
                        rule: self in ['Delete', 'Retain']
                    subPathPattern:
                      description: "Each volume's directory under `basePath`, which may use `${.PVC.namespace}`, `${.PVC.name}` and `${.PV.name}`. Default: the PersistentVolume's name. At most 100 characters."
                      maxLength: 100
                      nullable: true
                      type: string
                      x-kubernetes-validations:
                      - message: write variables exactly as ${.PVC.namespace}, ${.PVC.name} or ${.PV.name}, and no other $, { or }
                        rule: self.matches(r'^([^${}]|\$\{\.(PVC\.namespace|PVC\.name|PV\.name)\})*$')
                      - message: write a path, or leave the field out
                        rule: self != ''
                      - message: "write directory names that do not start with a dot: EFS refuses those"
                        rule: "!self.matches('(^|/)[.]')"
                      - message: "remove # < > ; ` | & ? ^ * and line breaks: EFS refuses them in a path"
                        rule: "!self.matches(r'[#<>;`|&?^*\\n]')"
                    volumeBindingMode:
                      description: "When a claim gets its volume: `Immediate` or `WaitForFirstConsumer`. Default: `Immediate`."
                      nullable: true
                      type: string
                      x-kubernetes-validations:
                      - message: write Immediate or WaitForFirstConsumer
                        rule: self in ['Immediate', 'WaitForFirstConsumer']
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: "remove owner or gidRange: volumes either share one owner or each get a number from the range"
                    rule: "!has(self.owner) || !has(self.gidRange)"
                  - message: "ensureUniqueDirectory: false needs owner: a directory that is used again keeps its first owner, and would shut out a volume with another number"
                    rule: "(has(self.ensureUniqueDirectory) ? self.ensureUniqueDirectory : true) || has(self.owner)"
                  - message: "namespaceSelector needs provisioner: Operator, as the driver serves every namespace"
                    rule: "!has(self.namespaceSelector) || has(self.provisioner) && self.provisioner == 'Operator'"
                  - message: "remove extraParameters or provisioner: Operator: only the driver reads those parameters"
                    rule: "!(has(self.provisioner) && self.provisioner == 'Operator') || !(has(self.extraParameters) && size(self.extraParameters) > 0)"
                  - message: "write a basePath of at most 3 levels and 59 characters: the driver adds the volume's name, and EFS allows 4 levels and 100 bytes"
                    rule: has(self.subPathPattern) || !has(self.basePath) || size(self.basePath.findAll('[^/]+')) <= 3 && size(bytes(self.basePath)) - size(self.basePath.findAll('/')) + size(self.basePath.findAll('[^/]+')) <= 59
                  - message: write a basePath (by default /dynamic_provisioning) and a subPathPattern of at most 4 levels together
                    rule: "!has(self.subPathPattern) || size(((has(self.basePath) ? self.basePath : '/dynamic_provisioning') + '/' + self.subPathPattern + ((has(self.ensureUniqueDirectory) ? self.ensureUniqueDirectory : true) ? '-' : '')).findAll('[^/]+')) <= 4"
                  - message: "shorten basePath or subPathPattern: no volume's path would fit EFS's 100 bytes, as ${.PV.name} takes 40 and ensureUniqueDirectory adds 37"
                    rule: "!has(self.subPathPattern) || size(bytes(((has(self.basePath) ? self.basePath : '/dynamic_provisioning') + '/' + self.subPathPattern + ((has(self.ensureUniqueDirectory) ? self.ensureUniqueDirectory : true) ? '-' : '')))) - size(((has(self.basePath) ? self.basePath : '/dynamic_provisioning') + '/' + self.subPathPattern + ((has(self.ensureUniqueDirectory) ? self.ensureUniqueDirectory : true) ? '-' : '')).findAll('/')) + size(((has(self.basePath) ? self.basePath : '/dynamic_provisioning') + '/' + self.subPathPattern + ((has(self.ensureUniqueDirectory) ? self.ensureUniqueDirectory : true) ? '-' : '')).findAll('[^/]+')) + size(self.subPathPattern.findAll('[.]PV.name[}]')) * (29) + size(self.subPathPattern.findAll('[.]PVC.name[}]')) * (-11) + size(self.subPathPattern.findAll('[.]PVC.namespace[}]')) * (-16) + ((has(self.ensureUniqueDirectory) ? self.ensureUniqueDirectory : true) ? 36 : 0) <= 100"
                  - message: "basePath and subPathPattern add up to /, which belongs to root: write a directory, or owner.uid: 0"
                    rule: "!has(self.subPathPattern) || size(((has(self.basePath) ? self.basePath : '/dynamic_provisioning') + '/' + self.subPathPattern + ((has(self.ensureUniqueDirectory) ? self.ensureUniqueDirectory : true) ? '-' : '')).findAll('[^/]+')) > 0 || !has(self.owner) || self.owner.uid == 0"
                maxItems: 32
                nullable: true
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
                x-kubernetes-validations:
                - message: "write default: true on one class only"
                  rule: size(self.filter(class, has(class.default) && class.default)) <= 1
              tags:
                additionalProperties:
                  maxLength: 256
                  nullable: true
                  type: string
                  x-kubernetes-validations:
                  - message: "write a tag value with only letters, digits, spaces and _ . : / = + - @"
                    rule: self.matches(r'^([\p{L}\p{Z}\p{N}_.:/=+@-]*)$')
                description: "AWS tags for this object's resources. A key has up to 127 characters and a value up to 256, of letters, digits, spaces and `_ . : / = + - @`. The prefixes `aws:` and `efs-operator.io/` and the key `efs.csi.aws.com/cluster` are reserved. Default: none. At most 40 entries."
                maxProperties: 40
                nullable: true
                type: object
                x-kubernetes-validations:
                - message: "write each tag key as 1 to 127 letters, digits, spaces and _ . : / = + - @"
                  rule: self.all(key, key.matches(r'^[\p{L}\p{Z}\p{N}_.:/=+@-]+$') && !key.matches('.{128}'))
                - message: "choose another tag key: aws:*, efs-operator.io/* and efs.csi.aws.com/cluster are reserved for AWS, the operator and the driver"
                  rule: self.all(key, !key.matches(r'(?i)^(aws:|efs-operator\.io/|efs\.csi\.aws\.com/cluster$)'))
              volumes:
                description: "Fixed directories, each behind an access point, for Fargate, JupyterHub, ECS or Lambda. Removing a volume waits for its pods and leaves its files. Default: none. At most 100 entries."
                items:
                  properties:
                    claims:
                      description: "The PersistentVolumeClaims to keep bound to this directory, one to a namespace. Default: none. At most 64 entries."
                      items:
                        properties:
                          name:
                            description: The claim's name. Required. At most 253 characters.
                            maxLength: 253
                            type: string
                            x-kubernetes-validations:
                            - message: write a name of lower-case letters, digits, '-' and '.', with a letter or digit at each end
                              rule: self.matches(r'^([a-z0-9]+((-+|\.)[a-z0-9]+)*)$')
                          namespace:
                            description: The claim's namespace. The claim appears once the namespace exists. Required. At most 63 characters.
                            maxLength: 63
                            type: string
                            x-kubernetes-validations:
                            - message: write a name of lower-case letters, digits and '-', with a letter or digit at each end
                              rule: self.matches(r'^([a-z0-9]+(-+[a-z0-9]+)*)$')
                          readOnly:
                            description: "Whether pods mount it read-only. Default: `false`."
                            nullable: true
                            type: boolean
                        required:
                        - namespace
                        - name
                        type: object
                      maxItems: 64
                      nullable: true
                      type: array
                      x-kubernetes-list-map-keys:
                      - namespace
                      x-kubernetes-list-type: map
                    directoryPerms:
                      description: "The mode of the new directory, as three or four octal digits in quotes, such as `\"750\"`. The owner needs all of read, write and execute. Immutable. Default: `\"700\"`."
                      nullable: true
                      pattern: ^[0-7]{3,4}$
                      x-kubernetes-int-or-string: true
                      x-kubernetes-validations:
                      - message: "write the mode in quotes, such as \"750\": YAML reads a bare 0755 as the number 493"
                        rule: type(self) in [string]
                      - message: "write three or four octal digits with a 7 for the owner, such as \"750\" or \"2775\": with less, the owner cannot use the directory"
                        rule: "!(type(self) in [string]) || size(self) in [3, 4] && int(self) / 100 % 10 == 7 && int(self) / 10 % 10 < 8 && int(self) % 10 < 8"
                    name:
                      description: The volume's name within this object. Required. At most 63 characters.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: write a name of lower-case letters, digits and '-', with a letter or digit at each end
                        rule: self.matches(r'^([a-z0-9]+(-+[a-z0-9]+)*)$')
                    owner:
                      description: The user of all access through this volume, whatever the client runs as, and the owner of the new directory. Immutable. Required.
                      properties:
                        gid:
                          description: The group id, from 0 to 4294967295. Required.
                          format: int64
                          maximum: 4294967295.0
                          minimum: 0.0
                          type: integer
                        secondaryGids:
                          description: "Further groups of that user. Default: none. At most 16 entries."
                          items:
                            format: int64
                            maximum: 4294967295.0
                            minimum: 0.0
                            type: integer
                          maxItems: 16
                          nullable: true
                          type: array
                        uid:
                          description: The user id, from 0 to 4294967295. Required.
                          format: int64
                          maximum: 4294967295.0
                          minimum: 0.0
                          type: integer
                      required:
                      - uid
                      - gid
                      type: object
                    path:
                      description: "The directory, of up to 4 levels, which is created at the first mount. EFS never changes the owner of a directory that exists, so `/` needs `owner.uid: 0`. Immutable, except that a renamed volume with claims can be given its old path. Default: `/<name>`. At most 100 characters."
                      maxLength: 100
                      nullable: true
                      type: string
                      x-kubernetes-validations:
                      - message: "remove $, { and }: only subPathPattern takes variables"
                        rule: "!self.matches('[${}]')"
                      - message: write a path, or leave the field out
                        rule: self != ''
                      - message: "write directory names that do not start with a dot: EFS refuses those"
                        rule: "!self.matches('(^|/)[.]')"
                      - message: "remove # < > ; ` | & ? ^ * and line breaks: EFS refuses them in a path"
                        rule: "!self.matches(r'[#<>;`|&?^*\\n]')"
                    selectedClaims:
                      description: "Claims to keep in every namespace that a selector matches, now or later. In each namespace `claims` wins, and then the first entry that matches. A namespace that stops matching loses its claim once no pod uses it. Default: none. At most 16 entries."
                      items:
                        properties:
                          name:
                            description: The claim's name in each namespace. Required. At most 253 characters.
                            maxLength: 253
                            type: string
                            x-kubernetes-validations:
                            - message: write a name of lower-case letters, digits, '-' and '.', with a letter or digit at each end
                              rule: self.matches(r'^([a-z0-9]+((-+|\.)[a-z0-9]+)*)$')
                          namespaceSelector:
                            description: The namespaces that get the claim. It may not be empty. Required.
                            properties:
                              matchExpressions:
                                description: "Further tests of its labels, all of which must hold. Default: none. At most 16 entries."
                                items:
                                  properties:
                                    key:
                                      description: The label. Required. At most 317 characters.
                                      maxLength: 317
                                      minLength: 1
                                      type: string
                                    operator:
                                      description: "The test: `In`, `NotIn`, `Exists` or `DoesNotExist`. Required."
                                      enum:
                                      - In
                                      - NotIn
                                      - Exists
                                      - DoesNotExist
                                      type: string
                                    values:
                                      description: "The values for `In` and `NotIn`. Default: none. At most 64 entries."
                                      items:
                                        maxLength: 63
                                        type: string
                                      maxItems: 64
                                      nullable: true
                                      type: array
                                  required:
                                  - key
                                  - operator
                                  type: object
                                  x-kubernetes-validations:
                                  - message: write values with In or NotIn, and none with Exists or DoesNotExist
                                    rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                maxItems: 16
                                nullable: true
                                type: array
                              matchLabels:
                                additionalProperties:
                                  maxLength: 63
                                  nullable: true
                                  type: string
                                description: "Labels that a namespace must have. Kubernetes gives each its name as `kubernetes.io/metadata.name`. Default: none. At most 16 entries."
                                maxProperties: 16
                                nullable: true
                                type: object
                            type: object
                            x-kubernetes-validations:
                            - message: "write matchLabels or matchExpressions: an empty selector would give every namespace these files"
                              rule: (has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions) > 0)
                          readOnly:
                            description: "Whether pods mount it read-only. Default: `false`."
                            nullable: true
                            type: boolean
                        required:
                        - name
                        - namespaceSelector
                        type: object
                      maxItems: 16
                      nullable: true
                      type: array
                  required:
                  - name
                  - owner
                  type: object
                  x-kubernetes-validations:
                  - message: write a path of at most 4 levels and 100 bytes, its leading slash included
                    rule: "!has(self.path) || size(self.path.findAll('[^/]+')) <= 4 && size(bytes(self.path)) - size(self.path.findAll('/')) + size(self.path.findAll('[^/]+')) <= 100"
                  - message: "path: / belongs to root, and EFS never changes its owner: write a directory of its own, or owner.uid: 0"
                    rule: "!has(self.path) || size(self.path.findAll('[^/]+')) > 0 || self.owner.uid == 0"
                  - message: "a volume's path cannot change: restore it, or add a volume with another name"
                    rule: "(has(self.path) ? self.path : self.name).findAll('[^/]+') == (has(oldSelf.path) ? oldSelf.path : self.name).findAll('[^/]+') || !has(oldSelf.path) && (has(oldSelf.claims) && size(oldSelf.claims) > 0 || has(oldSelf.selectedClaims) && size(oldSelf.selectedClaims) > 0)"
                  - message: "a volume's owner cannot change: restore it, or add a volume with another name"
                    rule: "self.owner.uid == oldSelf.owner.uid && self.owner.gid == oldSelf.owner.gid && (has(self.owner.secondaryGids) ? self.owner.secondaryGids : []) == (has(oldSelf.owner.secondaryGids) ? oldSelf.owner.secondaryGids : [])"
                  - message: "a volume's directoryPerms cannot change: restore it, or add a volume with another name"
                    rule: "int(has(self.directoryPerms) ? self.directoryPerms : '700') == int(has(oldSelf.directoryPerms) ? oldSelf.directoryPerms : '700')"
                maxItems: 100
                nullable: true
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            type: object
            x-kubernetes-validations:
            - message: "remove storageClasses or dynamicProvisioning: false, which means no StorageClass"
              rule: "(has(self.dynamicProvisioning) ? self.dynamicProvisioning : true) || !(has(self.storageClasses) && size(self.storageClasses) > 0)"
          status:
            default:
              observedGeneration: -1
            description: What the operator last saw.
            properties:
              borrowed:
                description: Whether the file system is someone else's, which the operator uses and never changes.
                nullable: true
                type: boolean
              conditions:
                description: "`Ready` sums up `FileSystemReady`, `NetworkReady`, `DriverReady`, `StorageClassesReady` and `VolumesReady`. `Reconciling` is present while waiting will help, and `Stalled` when a person must act."
                items:
                  description: Condition contains details for one aspect of the current state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition transitioned from one status to another. This should be when the underlying condition changed. If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation that the condition was set based upon. For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date with respect to the current state of the instance.
                      format: int64
                      nullable: true
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating the reason for the condition's last transition. Producers of specific condition types may define expected values and meanings for this field, and whether the values are considered a guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                nullable: true
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              deletionPolicy:
                description: The deletion policy in effect, written or not.
                nullable: true
                type: string
              demotedStorageClasses:
                description: The former default classes. Each is demoted once only, so as not to fight its manager.
                items:
                  type: string
                nullable: true
                type: array
              dnsName:
                description: The name by which clients in the VPC mount the file system.
                nullable: true
                type: string
              driverRoleArn:
                description: The IAM role of the CSI driver's controller.
                nullable: true
                type: string
              fileSystemArn:
                description: The file system's ARN.
                nullable: true
                type: string
              fileSystemId:
                description: The file system's id, once it has been seen.
                nullable: true
                type: string
              managedSecurityGroupIds:
                description: The groups from `network.securityGroupIds` that the operator put on the mount targets, and so takes off when they are no longer wanted.
                items:
                  type: string
                nullable: true
                type: array
              managedTagKeys:
                description: The tag keys that the operator set, and so removes when they are no longer wanted.
                items:
                  type: string
                nullable: true
                type: array
              mountTargets:
                description: The file system's mount targets.
                items:
                  properties:
                    availabilityZone:
                      description: The zone that it serves.
                      type: string
                    id:
                      description: The mount target's id.
                      type: string
                    ipAddress:
                      description: Its address.
                      nullable: true
                      type: string
                    state:
                      description: Its state in AWS, such as `creating` or `available`.
                      type: string
                    subnetId:
                      description: Its subnet.
                      type: string
                  required:
                  - id
                  - availabilityZone
                  - subnetId
                  - state
                  type: object
                nullable: true
                type: array
              nodeSecurityGroupIds:
                description: The nodes' own groups that the operator admitted. Each stays admitted while a network interface has it.
                items:
                  type: string
                nullable: true
                type: array
              observedGeneration:
                default: -1
                description: The generation that this status describes. It is -1 until the operator has seen the object, so that a new object never looks healthy.
                format: int64
                type: integer
              replicaFileSystemId:
                description: The replica's file system id.
                nullable: true
                type: string
              securityGroupId:
                description: The security group that the operator made for the mount targets.
                nullable: true
                type: string
              storageClasses:
                description: The names of this object's StorageClasses.
                items:
                  type: string
                nullable: true
                type: array
              volumes:
                description: The access point of each volume.
                items:
                  properties:
                    accessPointArn:
                      description: The access point's ARN, which Lambda asks for.
                      type: string
                    accessPointId:
                      description: The access point's id, which ECS asks for.
                      type: string
                    name:
                      description: The volume's name in the spec.
                      type: string
                  required:
                  - name
                  - accessPointId
                  - accessPointArn
                  type: object
                nullable: true
                type: array
              warningCount:
                description: The number of warnings, for `kubectl get -o wide`.
                format: int64
                maximum: 4294967295.0
                minimum: 0.0
                nullable: true
                type: integer
              warnings:
                description: What may hurt, although it does not stop the object from being ready.
                items:
                  properties:
                    message:
                      description: The cause and the cure.
                      type: string
                    reason:
                      description: The kind of warning, such as `ZoneUncovered`.
                      type: string
                  required:
                  - reason
                  - message
                  type: object
                nullable: true
                type: array
              zones:
                description: The zones that have an available mount target, out of those that should, such as `3/3`.
                nullable: true
                type: string
            type: object
        type: object
        x-kubernetes-validations:
        - message: "spec.fileSystem.kmsKeyId cannot change once the file system exists: restore it, or create another EfsStorage and copy the data"
          rule: "!(has(oldSelf.status) && has(oldSelf.status.fileSystemId)) || (has(self.spec) && has(self.spec.fileSystem) && has(self.spec.fileSystem.kmsKeyId) ? self.spec.fileSystem.kmsKeyId : '') == (has(oldSelf.spec) && has(oldSelf.spec.fileSystem) && has(oldSelf.spec.fileSystem.kmsKeyId) ? oldSelf.spec.fileSystem.kmsKeyId : '')"
        - message: "spec.fileSystem.performanceMode cannot change once the file system exists: restore it, or create another EfsStorage and copy the data"
          rule: "!(has(oldSelf.status) && has(oldSelf.status.fileSystemId)) || (has(self.spec) && has(self.spec.fileSystem) && has(self.spec.fileSystem.performanceMode) ? self.spec.fileSystem.performanceMode : 'GeneralPurpose') == (has(oldSelf.spec) && has(oldSelf.spec.fileSystem) && has(oldSelf.spec.fileSystem.performanceMode) ? oldSelf.spec.fileSystem.performanceMode : 'GeneralPurpose')"
        - message: "spec.fileSystem.availabilityZone cannot change once the file system exists: restore it, or create another EfsStorage and copy the data"
          rule: "!(has(oldSelf.status) && has(oldSelf.status.fileSystemId)) || (has(self.spec) && has(self.spec.fileSystem) && has(self.spec.fileSystem.availabilityZone) ? self.spec.fileSystem.availabilityZone : '') == (has(oldSelf.spec) && has(oldSelf.spec.fileSystem) && has(oldSelf.spec.fileSystem.availabilityZone) ? oldSelf.spec.fileSystem.availabilityZone : '')"
        - message: "spec.fileSystem.id cannot change while the file system exists: restore it, write the id in status.fileSystemId, or create another EfsStorage for another file system"
          rule: "!(has(oldSelf.status) && has(oldSelf.status.fileSystemId)) || (has(self.spec) && has(self.spec.fileSystem) && has(self.spec.fileSystem.id) ? self.spec.fileSystem.id : '') == (has(oldSelf.spec) && has(oldSelf.spec.fileSystem) && has(oldSelf.spec.fileSystem.id) ? oldSelf.spec.fileSystem.id : '') || (has(self.spec) && has(self.spec.fileSystem) && has(self.spec.fileSystem.id) ? self.spec.fileSystem.id : '') == oldSelf.status.fileSystemId || has(oldSelf.status.conditions) && oldSelf.status.conditions.exists(condition, condition.reason in ['FileSystemLost', 'FileSystemFailed'])"
    served: true
    storage: true
    subresources:
      status: {}
