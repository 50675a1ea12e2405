# Lets the operator give the EFS CSI driver its IAM role.
# The namespace and the account must match --driver-namespace and --driver-service-account.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: efs-operator-driver
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [efs-csi-controller-sa]
    verbs: [get, list, watch, patch]
  # A pod gets its role only when it is created.
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: efs-operator-driver
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: efs-operator-driver
subjects:
  - kind: ServiceAccount
    name: efs-operator
    namespace: efs-operator
