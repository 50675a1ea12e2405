apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../../config/default
images:
  - name: efs-operator
    newName: 111122223333.dkr.ecr.eu-west-1.amazonaws.com/efs-operator
    newTag: 0.1.0
configMapGenerator:
  - name: efs-operator-settings
    namespace: efs-operator
    literals:
      - EFS_OPERATOR_CLUSTER_NAME=demo
      - AWS_REGION=eu-west-1
      - AWS_ROLE_ARN=arn:aws:iam::111122223333:role/efs-operator
patches:
  - patch: |-
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: efs-operator, namespace: efs-operator}
      spec:
        template:
          spec:
            nodeSelector: {kubernetes.io/arch: amd64} # the image's
