# Required: the name of the EKS cluster.
clusterName: ""
# The cluster's AWS region. With roleArn, EKS's webhook fills it in, unless it misses the pod.
region: ""
# The operator's own IAM role, which `efs-operator bootstrap` makes. Leave it empty with Pod Identity.
roleArn: ""

image:
  # Required. docs/install.md shows how to build and push the image.
  repository: ""
  # Empty: the chart's appVersion.
  tag: ""
  # sha256:…, used in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # amd64 or arm64: keeps the pods off other nodes. Empty: the image suits every node.
  architecture: ""

# The other flags of `efs-operator run`. An empty one is not passed.
vpcId: ""
oidcIssuer: ""
# The operator's rights over the driver follow these two.
driverNamespace: kube-system
driverServiceAccount: efs-csi-controller-sa
# irsa, pod-identity or none.
driverIdentity: irsa
driverRoleArn: ""
rolePath: ""
permissionsBoundary: ""
# AWS tags for all that the operator creates, such as {team: data}.
tags: {}
resyncInterval: 1m
# Answers over IPv4 and IPv6. On nodes whose kernel has no IPv6, use 0.0.0.0:8080.
httpAddress: "[::]:8080"
# false needs replicas: 1.
leaderElection: true
# Where the Lease is. Empty: the release's namespace.
namespace: ""
# json or text.
logFormat: json
# Also log what the AWS SDK and the Kubernetes client do.
logLibraries: false

serviceAccount:
  annotations: {}

# Limits the operator's writes to EFS volumes, claims and classes, and its evictions to the driver's pods.
admissionPolicy:
  enabled: true
  # The name of the driver's controller Deployment.
  driverDeployment: efs-csi-controller

# Both need the Prometheus Operator's CRDs. Give the labels by which your Prometheus selects them.
serviceMonitor:
  enabled: false
  labels: {}
alerts:
  enabled: false
  labels: {}

replicas: 2
resources:
  requests: {cpu: 20m, memory: 64Mi}
  limits: {memory: 256Mi}
# More variables, in a container's own format: HTTPS_PROXY, AWS_USE_FIPS_ENDPOINT, RUST_LOG.
env: []
podLabels: {}
podAnnotations: {}
imagePullSecrets: []
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
