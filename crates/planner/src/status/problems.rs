//! What stands between a part and being ready.

use super::Reason;
use crate::model::{AwsStep, Fault, FaultKind, KubeStep, Step, names};

/// What EC2 answers while an interface or a rule refers to a security group.
pub(crate) const GROUP_IN_USE: &str = "DependencyViolation";

#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub reason: Reason,
    pub message: String,
    pub urgency: Urgency,
    /// Whether a part that was ready stops being so. A passing fault or a minor repair does not.
    pub affects_ready: bool,
}

/// From the least telling to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    /// The cause lies in another part.
    Blocked,
    /// Under way, and due to finish within minutes.
    Working,
    /// Waiting will help, though nobody can say how long.
    Retrying,
    /// A person must act.
    Stalled,
}

impl Problem {
    /// On one resource, in every service. Keys that begin with `aws:` do not count.
    pub(crate) const MAX_TAGS: usize = 50;

    fn new(urgency: Urgency, reason: Reason, message: String) -> Self {
        Self {
            reason,
            message,
            urgency,
            affects_ready: true,
        }
    }

    pub(crate) fn blocked(by: &str) -> Self {
        Self::new(
            Urgency::Blocked,
            Reason::Pending,
            format!("Waiting for {by}."),
        )
    }

    pub(crate) fn working(reason: Reason, message: String) -> Self {
        Self::new(Urgency::Working, reason, message)
    }

    pub(crate) fn retrying(reason: Reason, message: String) -> Self {
        Self::new(Urgency::Retrying, reason, message)
    }

    pub(crate) fn stalled(reason: Reason, message: String) -> Self {
        Self::new(Urgency::Stalled, reason, message)
    }

    pub(crate) fn affecting_ready(self, affects_ready: bool) -> Self {
        Self {
            affects_ready,
            ..self
        }
    }

    pub(crate) fn is_passing_fault(&self) -> bool {
        use Reason::{AwsUnavailable, KubernetesUnavailable, Throttled};
        matches!(
            self.reason,
            Throttled | AwsUnavailable | KubernetesUnavailable
        )
    }

    /// A passing fault that keeps something vital from being made again.
    pub(crate) fn leaving_missing(&self, what: &str) -> Self {
        let message = format!("{what} is missing. {}", self.message);
        Self::new(self.urgency, self.reason, message)
    }

    /// The first of the most urgent, among those that affect Ready if there are any.
    pub(crate) fn most_telling(problems: &[Self]) -> Option<&Self> {
        problems
            .iter()
            .rev()
            .max_by_key(|problem| (problem.affects_ready, problem.urgency))
    }

    pub(crate) fn too_many_tags(what: &str, count: usize) -> Self {
        let message = format!(
            "Cannot {what}: it would have {count} tags in all, and AWS allows {}. Take {} out of tags or --tag.",
            Self::MAX_TAGS,
            count.saturating_sub(Self::MAX_TAGS)
        );
        Self::stalled(Reason::InvalidSpec, message)
    }

    /// Routine lag needs no cure, and the service's words for it would only alarm.
    pub(crate) fn of_lagging_step(step: &Step, fault: &Fault) -> Self {
        // This one may wait on a person, and deleting waits on it for minutes.
        if fault.code == GROUP_IN_USE {
            return Self::of_failed_step(step, fault);
        }
        Self::working(Reason::Updating, format!("Waiting to {step}.")).affecting_ready(false)
    }

    pub(crate) fn of_failed_step(step: &Step, fault: &Fault) -> Self {
        let failed = format!("Cannot {step}");
        match (step, fault.code.as_str()) {
            (Step::Aws(AwsStep::SetThroughput { .. }), "TooManyRequests") => Self::retrying(
                Reason::ThroughputCoolingDown,
                format!(
                    "{failed} yet ({fault}). AWS allows one such change in 24 hours: wait, or undo the edit."
                ),
            ).affecting_ready(false),
            (Step::Aws(AwsStep::DeleteSecurityGroup { .. }), GROUP_IN_USE) => Self::working(
                Reason::SecurityGroupInUse,
                format!("{failed} yet ({fault}). If this lasts, a rule of another group names it, or an interface has it: remove that."),
            ),
            (Step::Aws(AwsStep::AuthorizeIngress { .. }), "RulesPerSecurityGroupLimitExceeded") => Self::stalled(
                Reason::QuotaExceeded,
                format!("{failed} ({fault}). New rules go in before old ones come out, and a prefix list counts as its maximum size: shorten network.allow first and then add to it, or raise the quota."),
            ),
            (Step::Aws(AwsStep::ProvisionAccessPoint { .. }), "AccessPointLimitExceeded") => Self::stalled(
                Reason::QuotaExceeded,
                format!("{failed} ({fault}). Delete claims that are not needed, use a class on another file system, or raise that quota in Service Quotas."),
            ),
            (Step::Aws(AwsStep::ProvisionAccessPoint { .. }), "FileSystemNotFound" | "IncorrectFileSystemLifeCycleState") => Self::retrying(
                Reason::FileSystemNotFound,
                format!("{failed} ({fault}). `kubectl get efs` shows what is wrong with the class's file system."),
            ),
            (Step::Kube(_), names::CHANGED_BY_ADMISSION) => Self::stalled(
                Reason::ChangedByAdmission,
                format!("{failed}, since an admission webhook or policy changes it: {}. Exempt it there, or make the spec agree.", fault.message),
            ),
            (Step::Kube(KubeStep::EvictPod { .. }), "DisruptionBudget") => Self::working(
                Reason::DriverPodsStale,
                format!("{failed} yet ({fault}). If this lasts, relax that budget or delete the pod."),
            ).affecting_ready(false),
            (Step::Aws(AwsStep::PutPolicy { .. }), "InvalidPolicyException")
                if fault.message.to_lowercase().contains("principal") =>
            {
                Self::working(
                    Reason::PolicyPrincipalUnknown,
                    format!(
                        "{failed} ({fault}). A new role is accepted within minutes; otherwise correct its ARN in fileSystem.policy.statements."
                    ),
                )
            }
            (Step::Aws(AwsStep::PutPolicy { .. }), "InvalidPolicyException") => Self::stalled(
                Reason::PolicyRefused,
                format!(
                    "{failed} ({fault}). The old policy stays, and a new file system stays out of reach. Correct fileSystem.policy.statements."
                ),
            ),
            (Step::Aws(AwsStep::DeleteReplication { file_system_id, replica_region, .. }), _)
                if fault.kind == FaultKind::Refused =>
            {
                Self::stalled(
                    Reason::Refused,
                    format!(
                        "{failed} ({fault}). The operator has no rights over the replica, so end it from there: `aws efs delete-replication-configuration --source-file-system-id {file_system_id} --region {replica_region}`."
                    ),
                )
            }
            (Step::Aws(AwsStep::CreateFileSystem { .. } | AwsStep::SetBackup { .. }), _)
                if fault.kind == FaultKind::Refused && fault.message.contains("AWS Backup") =>
            {
                Self::stalled(
                    Reason::Refused,
                    format!("{failed} ({fault}). In a region without AWS Backup, set fileSystem.backup to false."),
                )
            }
            _ if fault.kind == FaultKind::Outdated => {
                Self::of_fault(&format!("Waiting to {step}"), fault, Some(step))
            }
            _ => Self::of_fault(&failed, fault, Some(step)),
        }
    }

    fn of_fault(failed: &str, fault: &Fault, step: Option<&Step>) -> Self {
        let say = |cure: &str| format!("{failed} ({fault}). {cure}");
        let passing = |reason, cure| Self::retrying(reason, say(cure)).affecting_ready(false);
        let action = &fault.action;
        match (fault.kind, fault.is_from_aws()) {
            (FaultKind::Throttled, _) => {
                passing(Reason::Throttled, "Backing off and trying again.")
            }
            (FaultKind::Unavailable, true) => passing(
                Reason::AwsUnavailable,
                "Trying again; if this lasts, check the operator's route to that service.",
            ),
            (FaultKind::Unavailable, false) | (FaultKind::Credentials, false) => {
                passing(Reason::KubernetesUnavailable, "Trying again.")
            }
            (FaultKind::Unread | FaultKind::Outdated, _) => {
                Self::working(Reason::Updating, say("Trying again.")).affecting_ready(false)
            }
            (FaultKind::Denied, true) => {
                let boundary = match step {
                    Some(Step::Aws(AwsStep::CreateRole {
                        permissions_boundary: None,
                        ..
                    })) => {
                        " If the account demands a boundary on new roles, pass --permissions-boundary."
                    }
                    _ => "",
                };
                let cure = format!(
                    "Allow {action} to the operator's role; `efs-operator iam-policy` prints all that it needs.{boundary}"
                );
                Self::stalled(Reason::AccessDenied, say(&cure))
            }
            (FaultKind::Denied, false) => Self::stalled(
                Reason::AccessDenied,
                say(&format!(
                    "Allow the operator's service account to {action}."
                )),
            ),
            (FaultKind::Credentials, true) => Self::stalled(
                Reason::CredentialsInvalid,
                say(
                    "Give the operator valid AWS credentials; `efs-operator bootstrap` makes a role for it.",
                ),
            ),
            (FaultKind::Quota, _) => Self::stalled(
                Reason::QuotaExceeded,
                say("Free some of that quota, or raise it."),
            ),
            (FaultKind::Refused, _) => Self::stalled(
                Reason::Refused,
                say(step.map_or("Check the ids in the spec and the flags.", what_to_correct)),
            ),
        }
    }
}

/// A read that failed.
impl From<Fault> for Problem {
    fn from(fault: Fault) -> Self {
        let source = if fault.is_from_aws() {
            "AWS"
        } else {
            "Kubernetes"
        };
        Self::of_fault(&format!("Cannot read from {source}"), &fault, None)
    }
}

fn what_to_correct(step: &Step) -> &'static str {
    let Step::Aws(step) = step else {
        return "Correct the spec, or the policy in the cluster that refuses this.";
    };
    match step {
        AwsStep::CreateFileSystem { .. } => {
            "Correct fileSystem.kmsKeyId, availabilityZone, throughput or backup."
        }
        AwsStep::SetThroughput { .. } => "Correct fileSystem.throughput.",
        AwsStep::SetLifecycle { .. } => "Correct fileSystem.lifecycle.",
        AwsStep::SetBackup { .. } => "Correct fileSystem.backup.",
        AwsStep::CreateReplication { .. } => "Correct fileSystem.replication.",
        AwsStep::AuthorizeIngress { .. } => "Correct network.allow.",
        AwsStep::CreateMountTarget { .. } => "Correct network.subnets or network.ipAddressType.",
        AwsStep::CreateRole { .. } | AwsStep::SetPermissionsBoundary { .. } => {
            "Correct --role-path, --permissions-boundary or --tag."
        }
        AwsStep::CreateOidcProvider { .. } => {
            "Correct --oidc-issuer, and check that IAM can reach it."
        }
        AwsStep::CreateAssociation { .. } => "Check that the role trusts pods.eks.amazonaws.com.",
        AwsStep::Tag { .. } => "Correct tags or --tag. AWS allows 50 on a resource.",
        _ => "Remove the cause; the operator tries again by itself.",
    }
}
