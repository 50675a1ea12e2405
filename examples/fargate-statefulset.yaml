# A StorageClass on Fargate, where the driver's controller cannot run. The operator provisions, so
# this needs no controller and no role for it.
apiVersion: efs-operator.io/v1alpha1
kind: EfsStorage
metadata:
  name: fargate
spec:
  storageClasses:
    - name: efs
      provisioner: Operator
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: web
  namespace: default
spec:
  replicas: 2
  serviceName: web
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: busybox
          command: [httpd, -f, -h, /data]
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        storageClassName: efs
        accessModes: [ReadWriteMany]
        resources:
          requests: {storage: 1Gi}
