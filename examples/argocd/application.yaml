# The driver, the operator, the storage and an app, in that order: both charts are in sync wave 0,
# and manifests/ holds waves 1 and 2. Waves wait for an EfsStorage only with the health check in
# config/argocd. Replace the Git URL, the cluster, the region, the role and the image.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: efs
  namespace: argocd
  # No resources-finalizer, so deleting this Application deletes nothing else.
spec:
  project: default
  destination:
    server: https://kubernetes.default.svc
    namespace: efs-operator
  sources:
    - repoURL: https://kubernetes-sigs.github.io/aws-efs-csi-driver/
      chart: aws-efs-csi-driver
      targetRevision: 4.4.1
      helm:
        releaseName: aws-efs-csi-driver
        namespace: kube-system
        # No role here: the operator annotates the driver's service account.
        valuesObject:
          useHelmHooksForCSIDriver: false # As a hook, each sync would delete and recreate it.
    - repoURL: &copy https://git.example.com/your-copy-of/efs-operator.git
      path: charts/efs-operator
      targetRevision: main
      helm:
        releaseName: efs-operator
        valuesObject:
          clusterName: demo
          region: eu-west-1
          roleArn: arn:aws:iam::111122223333:role/efs-operator
          image:
            repository: 111122223333.dkr.ecr.eu-west-1.amazonaws.com/efs-operator
            architecture: amd64
    - repoURL: *copy
      path: examples/argocd/manifests
      targetRevision: main
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true, ServerSideApply=true]
    # A stalled EfsStorage fails the sync, and recovers unaided once its cause is cured.
    retry:
      limit: 20
      backoff: {duration: 15s, factor: 2, maxDuration: 5m}
