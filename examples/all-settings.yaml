# Every field that can stand beside the others; the rest are in comments. docs/reference.md has
# the defaults and limits.
apiVersion: efs-operator.io/v1alpha1
kind: EfsStorage
metadata:
  name: all-settings
spec:
  fileSystem:
    # id: fs-0123456789abcdef0      Use an existing file system.
    # availabilityZone: eu-west-1a  One Zone storage, which has no Archive.
    kmsKeyId: alias/storage
    performanceMode: GeneralPurpose
    throughput:
      mode: Elastic
      # provisionedMiBps: 128       With mode: Provisioned, which has no Archive.
    lifecycle:
      infrequentAccessAfterDays: 30
      archiveAfterDays: 90
      primaryOnAccess: true
    backup: true
    policy:
      anonymousMounts: AccessPoints
      requireTls: true
      statements:
        - Sid: NoRootAccess
          Effect: Deny
          Principal: {AWS: "*"}
          Action: elasticfilesystem:ClientRootAccess
    replication:
      region: eu-central-1
      availabilityZone: eu-central-1a
      kmsKeyId: alias/replica
  network:
    subnets:
      ids: [subnet-0123456789abcdef0, subnet-0123456789abcdef1, subnet-0123456789abcdef2]
      matchTags: {tier: private}
    ipAddressType: DualStack
    allow:
      nodes: true
      vpc: false
      clusterSecurityGroup: true
      cidrs: [10.1.0.0/16, "2001:db8::/56"]
      securityGroupIds: [sg-0123456789abcdef0]
      prefixListIds: [pl-0123456789abcdef0]
    # securityGroupIds: [sg-0123456789abcdef1]  Your own groups, instead of allow.
  dynamicProvisioning: true
  storageClasses:
    - name: efs-private
      default: true
      provisioner: Operator
      namespaceSelector:
        matchLabels: {storage: efs}
        matchExpressions: [{key: stage, operator: NotIn, values: [sandbox]}]
      basePath: /private
      gidRange: {start: 1000, end: 2000}
      directoryPerms: "700"
      reclaimPolicy: Delete
      volumeBindingMode: Immediate
      mountOptions: [noatime]
      labels: {tier: general}
      annotations: {example.com/contact: data-team}
    - name: efs-teams
      basePath: /teams
      owner: {uid: 1000, gid: 1000}
      directoryPerms: "750"
      subPathPattern: ${.PVC.namespace}/${.PVC.name}
      ensureUniqueDirectory: false
      reclaimPolicy: Retain
      volumeBindingMode: WaitForFirstConsumer
      extraParameters: {reuseAccessPoint: "false"}
  volumes:
    - name: datasets
      path: /shared/datasets
      owner: {uid: 1000, gid: 100, secondaryGids: [2500]}
      directoryPerms: "755"
      claims:
        - {namespace: ingest, name: datasets}
        - {namespace: training, name: datasets, readOnly: true}
      selectedClaims:
        - name: datasets
          namespaceSelector:
            matchLabels: {datasets: "true"}
            matchExpressions: [{key: stage, operator: In, values: [test, live]}]
          readOnly: true
  tags: {team: data}
  # With Delete, whatever deletes this object deletes the data: a prune, or removal of the CRD.
  deletionPolicy: RetainFileSystem
  observeOnly: false
