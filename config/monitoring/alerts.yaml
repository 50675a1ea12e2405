apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: efs-operator
  namespace: efs-operator
spec:
  groups:
    - name: efs-operator
      rules:
        - alert: EfsOperatorHasNoLeader
          expr: absent(efs_operator_leader == 1)
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: No replica of efs-operator leads, so nothing is created or repaired. Mounts are not affected.

        - alert: EfsStorageStalled
          expr: max by (storage) (efs_operator_storage_stalled) == 1
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.storage }} needs a person. For the cure: kubectl describe efs {{ $labels.storage }}"

        - alert: EfsStorageNotReady
          expr: >-
            max by (storage) (efs_operator_storage_ready) == 0
            unless max by (storage) (efs_operator_storage_stalled) == 1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.storage }} is still waiting. For the cause: kubectl describe efs {{ $labels.storage }}"

        # The object is Ready, yet some nodes, volumes or claims do not work.
        - alert: EfsStoragePartlyDown
          expr: >-
            max by (storage, reason) (efs_operator_storage_warning{reason=~"ZoneUncovered|NodesNotAdmitted|NodesCannotMount|VolumesUnmountable|VpcDnsDisabled|DriverCannotProvision"}) == 1
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "Part of {{ $labels.storage }} does not work ({{ $labels.reason }}). For the cure: kubectl describe efs {{ $labels.storage }}"

        - alert: EfsStorageReplicationStopped
          expr: >-
            max by (storage) (efs_operator_storage_warning{reason=~"ReplicationUnhealthy|ReplicationEnded"}) == 1
            or time() - max by (storage) (efs_operator_last_replication_timestamp_seconds) > 2 * 3600
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "The replica of {{ $labels.storage }} is not being kept current. For the cause: kubectl describe efs {{ $labels.storage }}"

        - alert: EfsStorageAccessPointsNearlyGone
          expr: max by (storage) (efs_operator_access_points) >= 9000
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.storage }} has {{ $value }} of the 10000 access points that EFS allows. Each volume takes one."

        - alert: EfsOperatorAwsCallsDenied
          expr: >-
            sum by (aws_service, operation) (rate(efs_operator_aws_calls_total{outcome=~"denied|credentials"}[10m])) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "AWS keeps denying {{ $labels.aws_service }} {{ $labels.operation }}. Compare the operator's role with efs-operator iam-policy."

        - alert: EfsOperatorAwsCallsFailing
          expr: >-
            sum by (aws_service) (rate(efs_operator_aws_calls_total{outcome=~"throttled|unavailable"}[10m]))
            / sum by (aws_service) (rate(efs_operator_aws_calls_total[10m])) > 0.25
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ $value | humanizePercentage }} of the calls to {{ $labels.aws_service }} are throttled or get no answer."

        - alert: EfsOperatorReconcilesFailing
          expr: sum by (kind) (rate(efs_operator_reconcile_errors_total[10m])) > 0
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: "Reconciles keep failing ({{ $labels.kind }}). Read the operator's log."

        - alert: EfsOperatorDriftKeepsReturning
          expr: sum by (step) (increase(efs_operator_drift_repaired_total[1h])) >= 10
          labels: {severity: warning}
          annotations:
            summary: "The operator keeps repeating {{ $labels.step }}. Another tool probably manages the same resource."
