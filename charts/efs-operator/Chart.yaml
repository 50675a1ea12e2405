apiVersion: v2
name: efs-operator
description: Turns one EfsStorage object into working EFS storage
type: application
version: 0.1.0
appVersion: "0.1.0"
# The first release that takes isCIDR in a new CRD.
kubeVersion: ">=1.31.0-0"
keywords: [aws, efs, eks, storage]
