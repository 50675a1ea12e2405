# A database refuses a directory that it does not own, so its claim names the user that it runs as.
apiVersion: efs-operator.io/v1alpha1
kind: EfsStorage
metadata:
  name: databases
spec:
  storageClasses:
    - name: databases
      provisioner: Operator
      reclaimPolicy: Retain
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: postgres
  namespace: default
  annotations:
    efs-operator.io/owner: "26:26"
spec:
  storageClassName: databases
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
