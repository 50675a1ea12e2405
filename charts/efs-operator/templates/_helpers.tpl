{{/* A cluster has one operator, so names are fixed, and Helm refuses a second release. */}}
{{- define "efs-operator.selector" -}}
app.kubernetes.io/name: efs-operator
{{- end }}

{{- define "efs-operator.labels" -}}
{{ include "efs-operator.selector" . }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service | quote }}
{{- end }}

{{/* (list $ glob) gives a YAML list of the objects in those files of config/, with the release's labels. */}}
{{- define "efs-operator.read" -}}
{{- $root := first . }}
{{- $objects := list }}
{{- range $path, $_ := $root.Files.Glob (print "config/" (last .)) }}
  {{- range regexSplit "(?m)^---\\s*$" ($root.Files.Get $path) -1 }}
    {{- $object := fromYaml . }}
    {{- if $object.Error }}{{ fail (printf "%s: %s" $path $object.Error) }}{{ end }}
    {{- if $object.metadata }}
      {{- $_ := merge $object.metadata (dict "labels" (include "efs-operator.labels" $root | fromYaml)) }}
      {{- $objects = append $objects $object }}
    {{- end }}
  {{- end }}
{{- end }}
{{- if not $objects }}
  {{- fail "the chart's link to config/ is lost: use a whole checkout with its symbolic links, or the archive that `helm package` makes" }}
{{- end }}
{{- toYaml $objects }}
{{- end }}

{{/* A string or a number as it was written: Helm would print 12345678 as 1.2345678e+07. */}}
{{- define "efs-operator.text" -}}
{{ if kindIs "float64" . }}{{ int64 . }}{{ else }}{{ . }}{{ end }}
{{- end }}

{{- define "efs-operator.image" -}}
{{- $repository := required "set image.repository to where you pushed the image (docs/install.md)" .Values.image.repository }}
{{- if regexMatch ":[^/]*$" $repository }}{{ fail "image.repository holds a tag: move it to image.tag" }}{{ end }}
{{- if .Values.image.digest }}
  {{- printf "%s@%s" $repository .Values.image.digest }}
{{- else }}
  {{- printf "%s:%s" $repository (include "efs-operator.text" (.Values.image.tag | default .Chart.AppVersion)) }}
{{- end }}
{{- end }}

{{- define "efs-operator.flags" -}}
{{- $_ := required "set clusterName to the name of the EKS cluster" .Values.clusterName }}
{{- $flags := list (printf "--leader-election=%t" .Values.leaderElection) }}
{{- $flags = append $flags (print "--namespace=" (.Values.namespace | default .Release.Namespace)) }}
{{- range $name := list "clusterName" "vpcId" "oidcIssuer" "driverNamespace" "driverServiceAccount" "driverIdentity"
    "driverRoleArn" "rolePath" "permissionsBoundary" "resyncInterval" "httpAddress" "logFormat" "logLibraries" }}
  {{- with get $.Values $name }}
    {{- $flags = append $flags (printf "--%s=%s" (kebabcase $name) (include "efs-operator.text" .)) }}
  {{- end }}
{{- end }}
{{- range $key, $value := .Values.tags }}
  {{- $flags = append $flags (printf "--tag=%s=%s" $key $value) }}
{{- end }}
{{- /* Kubernetes would expand $(NAME) in an argument. */}}
{{- toYaml $flags | replace "$" "$$" }}
{{- end }}

{{- define "efs-operator.accountAnnotations" -}}
{{- $annotations := deepCopy (.Values.serviceAccount.annotations | default dict) }}
{{- with .Values.roleArn }}
  {{- if ne . (get $annotations "eks.amazonaws.com/role-arn" | default .) }}
    {{- fail "roleArn and serviceAccount.annotations name different roles: keep one" }}
  {{- end }}
  {{- $_ := set $annotations "eks.amazonaws.com/role-arn" . }}
{{- end }}
{{- toYaml $annotations }}
{{- end }}

{{/* The container's variables. One in `env` replaces the chart's of that name. */}}
{{- define "efs-operator.env" -}}
{{- $variables := dict "AWS_REGION" .Values.region }}
{{- with get (include "efs-operator.accountAnnotations" . | fromYaml) "eks.amazonaws.com/role-arn" }}
  {{- $_ := set $variables "AWS_ROLE_ARN" . }}
  {{- $_ := set $variables "AWS_WEB_IDENTITY_TOKEN_FILE" "/var/run/secrets/eks.amazonaws.com/serviceaccount/token" }}
{{- end }}
{{- range .Values.env }}{{ $_ := unset $variables .name }}{{ end }}
{{- $env := list }}
{{- range $name, $value := $variables }}
  {{- if $value }}{{ $env = append $env (dict "name" $name "value" $value) }}{{ end }}
{{- end }}
{{- concat $env (.Values.env | default list) | toYaml }}
{{- end }}
