# RBAC can only grant a verb on every volume, claim or class. This narrows the operator's writes to EFS.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: efs-operator
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE, DELETE]
        resources: [persistentvolumes, persistentvolumeclaims, serviceaccounts, pods/eviction]
      - apiGroups: [storage.k8s.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE, DELETE]
        resources: [storageclasses]
  matchConditions:
    - name: operator
      expression: request.userInfo.username == "system:serviceaccount:efs-operator:efs-operator"
  variables:
    # An eviction shows admission only the pod's name and namespace.
    - name: driverPodPrefix
      expression: '"efs-csi-controller-"'
    - name: driverNamespace
      expression: '"kube-system"'
    - name: volumeNames
      expression: '"^efs-.+-[0-9a-f]{12}$"'
    - name: resource
      expression: request.resource.resource
    - name: before
      expression: dyn(oldObject)
    - name: after
      expression: dyn(object)
    - name: versions
      expression: "[variables.before, variables.after].filter(version, version != null)"
    - name: annotations
      expression: variables.versions.map(version, version.metadata.?annotations.orValue({}))
    - name: wasLabelled
      expression: |-
        request.operation != "CREATE" && "efs-operator.io/storage" in variables.before.metadata.?labels.orValue({})
    # The driver would delete the access point of any other volume that is released with the policy Delete.
    - name: provisionedByOperator
      expression: |-
        variables.versions.map(version, version.metadata.name.startsWith("pvc-")
          && version.metadata.?annotations[?"pv.kubernetes.io/provisioned-by"].orValue("") == "efs-operator.io/access-point"
          && !version.metadata.?annotations[?"pv.kubernetes.io/migrated-to"].hasValue()).all(holds, holds)
    - name: othersFinalizers
      expression: |-
        variables.versions.map(version,
          version.metadata.?finalizers.orValue([]).filter(name, !name.startsWith("efs-operator.io/")))
    - name: changesOnlyOwnFinalizers
      expression: |-
        request.operation == "UPDATE"
        && variables.before.spec == variables.after.spec
        && variables.before.metadata.?labels == variables.after.metadata.?labels
        && variables.before.metadata.?ownerReferences == variables.after.metadata.?ownerReferences
        && variables.annotations[0] == variables.annotations[1]
        && variables.othersFinalizers[0] == variables.othersFinalizers[1]
    # Owners count, as a false one would have the garbage collector delete the object.
    - name: keepsMetadata
      expression: |-
        request.operation == "UPDATE"
        && variables.before.metadata.?labels == variables.after.metadata.?labels
        && variables.before.metadata.?ownerReferences == variables.after.metadata.?ownerReferences
        && variables.before.metadata.?finalizers == variables.after.metadata.?finalizers
    - name: changedAnnotations
      expression: |-
        (variables.annotations[0].map(key, key) + variables.annotations[1].map(key, key)).filter(key,
          !key.startsWith("efs-operator.io/") && variables.annotations[0][?key] != variables.annotations[1][?key])
  validations:
    - reason: Forbidden
      message: the operator may write only the EFS PersistentVolumes that it makes
      expression: |-
        variables.resource != "persistentvolumes" || variables.versions.all(volume,
          volume.spec.?csi.?driver.orValue("") == "efs.csi.aws.com"
          && (variables.wasLabelled || volume.metadata.name.matches(variables.volumeNames)
            || (variables.provisionedByOperator && (request.operation != "UPDATE" || variables.changesOnlyOwnFinalizers))))
    - reason: Forbidden
      message: the operator's PersistentVolumes must have the reclaim policy Retain, unless it provisioned them
      expression: |-
        variables.resource != "persistentvolumes" || request.operation == "DELETE"
        || variables.after.spec.persistentVolumeReclaimPolicy == "Retain" || variables.provisionedByOperator
    - reason: Forbidden
      message: the operator may write only the claims of its own PersistentVolumes, and its finalizers on others
      expression: |-
        variables.resource != "persistentvolumeclaims" || (variables.wasLabelled && request.operation == "DELETE")
        || variables.versions.all(claim, claim.spec.?volumeName.orValue("").matches(variables.volumeNames))
        || variables.changesOnlyOwnFinalizers
    - reason: Forbidden
      message: the operator may change only the default mark on a StorageClass of another provisioner
      expression: |-
        variables.resource != "storageclasses"
        || variables.versions.all(class, class.provisioner in ["efs.csi.aws.com", "efs-operator.io/access-point"])
        || (variables.keepsMetadata
          && variables.before.?mountOptions == variables.after.?mountOptions
          && variables.before.?allowVolumeExpansion == variables.after.?allowVolumeExpansion
          && variables.before.?allowedTopologies == variables.after.?allowedTopologies
          && variables.changedAnnotations.all(key, key in [
            "storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class"]))
    - reason: Forbidden
      message: the operator may change only the role annotation on a service account
      expression: |-
        variables.resource != "serviceaccounts"
        || (variables.keepsMetadata
          && variables.before.?secrets == variables.after.?secrets
          && variables.before.?imagePullSecrets == variables.after.?imagePullSecrets
          && variables.before.?automountServiceAccountToken == variables.after.?automountServiceAccountToken
          && variables.changedAnnotations.all(key, key == "eks.amazonaws.com/role-arn"))
    - reason: Forbidden
      messageExpression: |-
        "the operator may evict only the pods " + variables.driverNamespace + "/" + variables.driverPodPrefix
        + "*: if the driver's Deployment has another name, set admissionPolicy.driverDeployment in the chart"
      expression: |-
        variables.resource != "pods"
        || (request.namespace == variables.driverNamespace && request.name.startsWith(variables.driverPodPrefix))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: efs-operator
spec:
  policyName: efs-operator
  validationActions: [Deny]
