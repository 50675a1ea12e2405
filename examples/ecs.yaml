# Storage for an ECS task in the same VPC that does not run as root: a volume with no claim.
# `efs-operator export ecs --format=ecs` prints the volume for the task definition.
apiVersion: efs-operator.io/v1alpha1
kind: EfsStorage
metadata:
  name: ecs
spec:
  dynamicProvisioning: false
  network:
    allow:
      vpc: false # Only what is listed. Add nodes: true if pods use it too.
      securityGroupIds: [sg-0123456789abcdef0] # The task's security group.
  volumes:
    - name: grafana
      owner: {uid: 472, gid: 0}
      directoryPerms: "750"
