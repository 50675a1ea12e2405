//! Whether a service account can assume its role: the OIDC provider and the trust policy.

use crate::iam::document::values;
use crate::iam::evaluation::{Caller, Request, all};
use crate::iam::trust::{add_audience, irsa, pod_identity, provider_arn};
use crate::iam::{Arn, document};
use crate::model::facts::Role;
use crate::model::names::STS_AUDIENCE;
use crate::model::words::quoted;
use crate::parts::{cluster, driver};
use serde_json::Value;

use super::Cause;
use super::exam::{Exam, Examiner};
use super::report::{Checked, Findings, doubt};

/// The account and the name in a role's ARN.
fn parts(arn: &str) -> Option<(&str, &str)> {
    let arn = Arn::parse_iam(arn)?;
    Some((arn.account, arn.role_name()?))
}

pub fn role_name(arn: &str) -> &str {
    parts(arn).map_or("ROLE", |(_, name)| name)
}

fn require_readable(exam: &Exam<'_>, arn: &str) -> Checked {
    if exam.examiner == Examiner::Operator && !driver::is_own_role(arn, exam.settings) {
        return Err(doubt(
            format!("The operator may not read {arn}."),
            "Run `efs-operator doctor`.",
        ));
    }
    match parts(arn) {
        Some((account, _)) if account != exam.world.account()?.id => Err(doubt(
            format!("{arn} is in another account than your credentials."),
            "Correct the ARN, or run this with credentials of that account.",
        )),
        _ => Ok(()),
    }
}

pub fn role(exam: &Exam<'_>, arn: &str) -> Checked<Option<Role>> {
    require_readable(exam, arn)?;
    match parts(arn) {
        Some((_, name)) => Ok(exam.world.role(name)?.as_ref().clone()),
        None => Ok(None),
    }
}

fn issuer(exam: &Exam<'_>) -> Checked<String> {
    cluster::issuer(exam.world, exam.settings)?
        .ok_or_else(|| doubt("EKS reports no OIDC issuer.", "Pass --oidc-issuer."))
}

pub fn check_provider(exam: &Exam<'_>, found: &mut Findings, role_arn: &str) -> Checked {
    require_readable(exam, role_arn)?;
    let issuer = issuer(exam)?;
    let arn = provider_arn(&*exam.world.account()?, &issuer);
    match &*exam.world.oidc_provider(&arn)? {
        None => found.fault(
            Cause::OidcProviderMissing,
            "IAM has no OIDC provider for the cluster's issuer, so no pod can assume a role.",
            format!("`aws iam create-open-id-connect-provider --url {} --client-id-list {STS_AUDIENCE}`", quoted(&issuer)),
        ),
        Some(provider) if !provider.has_sts_audience() => found.fault(
            Cause::OidcAudienceMissing,
            format!("The OIDC provider lacks the audience {STS_AUDIENCE}."),
            add_audience(&arn),
        ),
        Some(_) => {}
    }
    Ok(())
}

pub fn check(
    exam: &Exam<'_>,
    found: &mut Findings,
    arn: &str,
    by_association: bool,
    (namespace, name): (&str, &str),
) -> Checked {
    let Some(role) = role(exam, arn)? else {
        found.fault(
            Cause::RoleNotFound,
            format!("{namespace}/{name} is given {arn:?}, which is no role that exists."),
            "Create that role, or correct the annotation or the association that names it; then replace the driver's pods. Drain a node before its efs-csi-node pod goes, or its mounts stall.",
        );
        return Ok(());
    };
    let wanted = match by_association {
        true => pod_identity(&exam.settings.cluster_name, namespace, name),
        false => irsa(&*exam.world.account()?, &issuer(exam)?, namespace, name),
    };
    let unjudged = || {
        doubt(
            format!("The trust policy of {arn} has conditions that cannot be judged from here."),
            format!("Read it: `aws iam get-role --role-name {}`", role_name(arn)),
        )
    };
    let mut statements = document::statements(&role.trust_policy).ok_or_else(unjudged)?;
    match grants(&statements, &wanted) {
        Some(true) => {}
        None => return Err(unjudged()),
        Some(false) => {
            // The command replaces the whole policy, so it keeps whom else the role trusts.
            statements.push(wanted.clone());
            let role = role_name(arn);
            let cure = match grants(&statements, &wanted) {
                Some(false) => {
                    format!("Remove the Deny that `aws iam get-role --role-name {role}` shows.")
                }
                _ => format!(
                    "`aws iam update-assume-role-policy --role-name {role} --policy-document {}`",
                    quoted(&document::document(statements))
                ),
            };
            found.fault(
                Cause::RoleNotTrusting,
                format!("The trust policy of {arn} does not let {namespace}/{name} of this cluster assume it."),
                cure,
            );
        }
    }
    Ok(())
}

/// Whether a policy allows the requests that `wanted` describes. `None` if that cannot be told.
fn grants(statements: &[Value], wanted: &Value) -> Option<bool> {
    let wanted = document::meaning(wanted, None);
    let statements = document::meanings(statements, None);
    let caller = |kind| {
        let name = values(&wanted, &["principal", kind]).next()?;
        Some(Caller::Named(kind, name.to_owned()))
    };
    let claims =
        (wanted.iter()).filter_map(|(path, it)| Some((path.get(2)?.clone(), it.first()?.clone())));
    all(values(&wanted, &["action"]).map(|action| {
        let request = Request {
            caller: caller("federated").or_else(|| caller("service"))?,
            action: action.to_owned(),
            resource: None,
            context: claims.clone().collect(),
            // A token holds no claim of another issuer.
            lacks: |key| key.ends_with(":sub") || key.ends_with(":aud"),
        };
        request.is_allowed_by(&statements)
    }))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::facts::Account;

    #[test]
    fn a_trust_policy_is_judged_by_its_conditions() {
        let account = Account {
            id: "1".into(),
            partition: "aws".into(),
        };
        let wanted = irsa(&account, "https://oidc/ID", "ns", "efs-sa");
        let wildcard = "system:serviceaccount:ns:efs-*";
        for (condition, verdict) in [
            (json!({}), Some(true)),
            (json!({"StringLike": {"oidc/ID:sub": wildcard}}), Some(true)),
            (
                json!({"StringEquals": {"oidc/ID:sub": wildcard}}),
                Some(false),
            ),
            (
                json!({"StringLike": {"oidc/OLD:sub": wildcard}}),
                Some(false),
            ),
            (
                json!({"StringEquals": {"oidc/ID:aud": "other"}}),
                Some(false),
            ),
            (json!({"IpAddress": {"aws:SourceIp": "10.0.0.0/8"}}), None),
        ] {
            let mut statement = wanted.clone();
            statement["Condition"] = condition;
            assert_eq!(
                grants(&[statement.clone()], &wanted),
                verdict,
                "{statement}"
            );
        }
    }

    #[test]
    fn pod_identity_needs_both_actions_and_no_denial() {
        let wanted = pod_identity("demo", "kube-system", "driver");
        let (mut half, mut denial) = (wanted.clone(), wanted.clone());
        half["Action"] = "sts:AssumeRole".into();
        denial["Effect"] = "Deny".into();
        assert_eq!(grants(std::slice::from_ref(&wanted), &wanted), Some(true));
        assert_eq!(grants(&[half], &wanted), Some(false));
        assert_eq!(grants(&[wanted.clone(), denial], &wanted), Some(false));
    }
}
