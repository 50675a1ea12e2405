# An encrypted file system, a mount target in each zone, and the StorageClass "shared".
# Only the cluster's nodes can connect, and only through access points.
apiVersion: efs-operator.io/v1alpha1
kind: EfsStorage
metadata:
  name: shared
