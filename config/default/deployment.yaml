apiVersion: apps/v1
kind: Deployment
metadata:
  name: efs-operator
  namespace: efs-operator
  labels: &labels
    app.kubernetes.io/name: efs-operator
spec:
  replicas: 2
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: efs-operator
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *labels
      containers:
        - name: operator
          image: efs-operator
          args: [run, "--http-address=[::]:8080"]
          envFrom:
            - configMapRef: {name: efs-operator-token}
            # Were it named like the Lease, kustomize would add its hash to that name in the Role.
            - configMapRef: {name: efs-operator-settings}
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 20m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: aws-iam-token, mountPath: /var/run/secrets/eks.amazonaws.com/serviceaccount, readOnly: true}
      # EKS's webhook adds the same, but misses a pod that is made together with its account.
      volumes:
        - name: aws-iam-token
          projected:
            sources:
              - serviceAccountToken: {audience: sts.amazonaws.com, expirationSeconds: 86400, path: token}
---
# Unused without AWS_ROLE_ARN. Under `env`, it would stop the webhook from adding the role that the account names.
apiVersion: v1
kind: ConfigMap
metadata:
  name: efs-operator-token
  namespace: efs-operator
data:
  AWS_WEB_IDENTITY_TOKEN_FILE: /var/run/secrets/eks.amazonaws.com/serviceaccount/token
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: efs-operator
  namespace: efs-operator
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: efs-operator
