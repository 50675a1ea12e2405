# Cases for `promtool test rules`, a sample each minute.
rule_files: [rules.yaml]
tests:
  - name: a leader that hands over, then none
    interval: 1m
    input_series:
      - {series: 'efs_operator_leader{pod="a"}', values: 1x10 0x40}
      - {series: 'efs_operator_leader{pod="b"}', values: 0x11 1x10 stale}
    alert_rule_test:
      - {eval_time: 20m, alertname: EfsOperatorHasNoLeader}
      - eval_time: 30m
        alertname: EfsOperatorHasNoLeader
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: No replica of efs-operator leads, so nothing is created or repaired. Mounts are not affected.

  - name: objects that are new, stuck, stalled and nearly full
    interval: 1m
    input_series:
      - {series: 'efs_operator_storage_ready{storage="new"}', values: 0x3 1x20}
      - {series: 'efs_operator_storage_ready{storage="stuck"}', values: 0x20}
      - {series: 'efs_operator_storage_ready{storage="lost"}', values: 0x20}
      - {series: 'efs_operator_storage_stalled{storage="new"}', values: 0x20}
      - {series: 'efs_operator_storage_stalled{storage="stuck"}', values: 0x20}
      - {series: 'efs_operator_storage_stalled{storage="lost"}', values: 1x20}
      - {series: 'efs_operator_access_points{storage="new"}', values: 8999x20}
      - {series: 'efs_operator_access_points{storage="full"}', values: 9500x20}
    alert_rule_test:
      - {eval_time: 4m, alertname: EfsStorageStalled}
      - eval_time: 6m
        alertname: EfsStorageStalled
        exp_alerts:
          - exp_labels: {severity: warning, storage: lost}
            exp_annotations: {summary: "lost needs a person. For the cure: kubectl describe efs lost"}
      - {eval_time: 14m, alertname: EfsStorageNotReady}
      - eval_time: 16m
        alertname: EfsStorageNotReady
        exp_alerts:
          - exp_labels: {severity: warning, storage: stuck}
            exp_annotations: {summary: "stuck is still waiting. For the cause: kubectl describe efs stuck"}
      - eval_time: 16m
        alertname: EfsStorageAccessPointsNearlyGone
        exp_alerts:
          - exp_labels: {severity: warning, storage: full}
            exp_annotations: {summary: full has 9500 of the 10000 access points that EFS allows. Each volume takes one.}

  - name: lasting trouble with AWS, beside one denial and a little throttling
    interval: 1m
    input_series:
      - {series: 'efs_operator_aws_calls_total{aws_service="iam",operation="GetRole",outcome="denied"}', values: 0+1x30}
      - {series: 'efs_operator_aws_calls_total{aws_service="iam",operation="TagRole",outcome="denied"}', values: 0x14 1x15}
      - {series: 'efs_operator_aws_calls_total{aws_service="efs",operation="DescribeFileSystems",outcome="success"}', values: 0+5x30}
      - {series: 'efs_operator_aws_calls_total{aws_service="efs",operation="DescribeFileSystems",outcome="throttled"}', values: 0+5x30}
      - {series: 'efs_operator_aws_calls_total{aws_service="ec2",operation="DescribeVpcs",outcome="success"}', values: 0+9x30}
      - {series: 'efs_operator_aws_calls_total{aws_service="ec2",operation="DescribeVpcs",outcome="throttled"}', values: 0+1x30}
    alert_rule_test:
      - eval_time: 20m
        alertname: EfsOperatorAwsCallsDenied
        exp_alerts:
          - exp_labels: {severity: warning, aws_service: iam, operation: GetRole}
            exp_annotations:
              summary: AWS keeps denying iam GetRole. Compare the operator's role with efs-operator iam-policy.
      - eval_time: 20m
        alertname: EfsOperatorAwsCallsFailing
        exp_alerts:
          - exp_labels: {severity: warning, aws_service: efs}
            exp_annotations: {summary: 50% of the calls to efs are throttled or get no answer.}

  - name: errors and repairs that last, beside ones that pass
    interval: 1m
    input_series:
      - {series: 'efs_operator_reconcile_errors_total{kind="unavailable"}', values: 0+1x40}
      - {series: 'efs_operator_reconcile_errors_total{kind="throttled"}', values: 0+1x5 5x35}
      - {series: 'efs_operator_drift_repaired_total{step="UpdateClass"}', values: 0+1x40}
      - {series: 'efs_operator_drift_repaired_total{step="CreateClass"}', values: 0+1x2 2x38}
    alert_rule_test:
      - eval_time: 35m
        alertname: EfsOperatorReconcilesFailing
        exp_alerts:
          - exp_labels: {severity: warning, kind: unavailable}
            exp_annotations: {summary: Reconciles keep failing (unavailable). Read the operator's log.}
      - eval_time: 35m
        alertname: EfsOperatorDriftKeepsReturning
        exp_alerts:
          - exp_labels: {severity: warning, step: UpdateClass}
            exp_annotations:
              summary: The operator keeps repeating UpdateClass. Another tool probably manages the same resource.

  - name: a partial outage and stopped replications, beside advice
    interval: 1m
    input_series:
      - {series: 'efs_operator_storage_warning{storage="part",reason="NodesNotAdmitted"}', values: 1x20}
      - {series: 'efs_operator_storage_warning{storage="wide",reason="GidRangeTooWide"}', values: 1x20}
      - {series: 'efs_operator_storage_warning{storage="paused",reason="ReplicationUnhealthy"}', values: 1x20}
      - {series: 'efs_operator_last_replication_timestamp_seconds{storage="behind"}', values: -7200x20}
      - {series: 'efs_operator_last_replication_timestamp_seconds{storage="current"}', values: 0+60x20}
    alert_rule_test:
      - eval_time: 6m
        alertname: EfsStoragePartlyDown
        exp_alerts:
          - exp_labels: {severity: critical, storage: part, reason: NodesNotAdmitted}
            exp_annotations: {summary: "Part of part does not work (NodesNotAdmitted). For the cure: kubectl describe efs part"}
      - eval_time: 18m
        alertname: EfsStorageReplicationStopped
        exp_alerts:
          - exp_labels: {severity: warning, storage: paused}
            exp_annotations: {summary: "The replica of paused is not being kept current. For the cause: kubectl describe efs paused"}
          - exp_labels: {severity: warning, storage: behind}
            exp_annotations: {summary: "The replica of behind is not being kept current. For the cause: kubectl describe efs behind"}
