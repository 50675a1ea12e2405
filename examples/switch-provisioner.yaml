# The class of minimal.yaml, handed to the operator. Applying minimal.yaml hands it back. Bound
# claims notice neither change.
apiVersion: efs-operator.io/v1alpha1
kind: EfsStorage
metadata:
  name: shared
spec:
  storageClasses:
    - name: shared
      provisioner: Operator
