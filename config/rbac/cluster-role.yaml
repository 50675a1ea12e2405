apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: efs-operator
rules:
  # patch adds and removes the finalizer.
  - apiGroups: [efs-operator.io]
    resources: [efsstorages]
    verbs: [get, list, watch, patch]
  - apiGroups: [efs-operator.io]
    resources: [efsstorages/status]
    verbs: [patch]
  # The records go only together, with the file system that the operator deletes.
  - apiGroups: [efs-operator.io]
    resources: [efsdirectories]
    verbs: [list, watch, create, patch, deletecollection]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [persistentvolumes, persistentvolumeclaims]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csinodes]
    verbs: [list, watch]
  # A claim's size must fit its namespace's limits.
  - apiGroups: [""]
    resources: [limitranges]
    verbs: [list]
  # Events tell of claims that fail to provision and pods that fail to mount.
  - apiGroups: [""]
    resources: [nodes, namespaces, events]
    verbs: [list, watch]
  # A claim is not removed while a pod uses it. Only the pods of the driver and the Pod Identity agent are watched.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: efs-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: efs-operator
subjects:
  - kind: ServiceAccount
    name: efs-operator
    namespace: efs-operator
