{{- if and (not .Values.leaderElection) (gt (int .Values.replicas) 1) }}
{{- fail "without leaderElection every replica would act at once: set replicas to 1" }}
{{- end }}
{{- $account := include "efs-operator.accountAnnotations" . | fromYaml }}
{{- $nodeSelector := deepCopy (.Values.nodeSelector | default dict) }}
{{- with .Values.image.architecture }}{{ $_ := set $nodeSelector "kubernetes.io/arch" . }}{{ end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: efs-operator
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "efs-operator.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  {{- if not .Values.leaderElection }}
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  selector:
    matchLabels: {{- include "efs-operator.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "efs-operator.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        {{- /* A pod gets its role only when it is created, so a new role must replace the pods. */}}
        checksum/service-account: {{ include "efs-operator.accountAnnotations" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: efs-operator
      {{- /* A Service's links would be variables named EFS_OPERATOR_*, like the flags. */}}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      {{- range $name := list "imagePullSecrets" "priorityClassName" "tolerations" "affinity" }}
      {{- with get $.Values $name }}{{ dict $name . | toYaml | nindent 6 }}{{ end }}
      {{- end }}
      {{- with $nodeSelector }}
      nodeSelector: {{- toYaml . | nindent 8 }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "efs-operator.selector" . | nindent 14 }}
      containers:
        - name: operator
          image: {{ include "efs-operator.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            {{- include "efs-operator.flags" . | nindent 12 }}
          {{- with include "efs-operator.env" . | fromYamlArray }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: http, containerPort: {{ splitList ":" .Values.httpAddress | last }}}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      {{- /* EKS's webhook adds the same, but misses a pod that is made together with its account. */}}
      {{- if get $account "eks.amazonaws.com/role-arn" }}
          volumeMounts:
            - {name: aws-iam-token, mountPath: /var/run/secrets/eks.amazonaws.com/serviceaccount, readOnly: true}
      volumes:
        - name: aws-iam-token
          projected:
            sources:
              - serviceAccountToken:
                  audience: {{ get $account "eks.amazonaws.com/audience" | default "sts.amazonaws.com" | quote }}
                  expirationSeconds: {{ get $account "eks.amazonaws.com/token-expiration" | default 86400 | int | max 600 }}
                  path: token
      {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: efs-operator
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "efs-operator.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "efs-operator.selector" . | nindent 6 }}
