# A fixed volume for EKS on Fargate, which mounts EFS but cannot run the driver's controller. This needs no
# controller and no role for it: pods use the claim "uploads", which is already bound.
apiVersion: efs-operator.io/v1alpha1
kind: EfsStorage
metadata:
  name: fargate
spec:
  dynamicProvisioning: false
  network:
    allow:
      vpc: false # Only what is listed.
      clusterSecurityGroup: true # Fargate pods carry this group.
  volumes:
    - name: uploads
      owner: {uid: 1000, gid: 1000}
      claims:
        - {namespace: default, name: uploads}
