//! The driver's IAM role.

use serde_json::Value;

use super::provider;
use crate::iam::arn::{driver_policy_arn, role_arn};
use crate::iam::{Arn, document, trust};
use crate::model::facts::{Account, Role};
use crate::model::{AwsStep, DriverIdentity, Resource, Settings, World, names};
use crate::parts::part::{Gate, Part};
use crate::parts::{cluster, tags};
use crate::status::{Problem, Reason};

pub fn name(settings: &Settings) -> String {
    names::driver_role(&settings.cluster_name, &settings.region)
}

pub fn is_named_like_ours(role_arn: &str, settings: &Settings) -> bool {
    Arn::parse_iam(role_arn).and_then(|arn| arn.role_name()) == Some(&name(settings))
}

/// Gives the role's ARN, and a gate that is shut until the driver could use it.
/// `is_switching`: the driver still has the other kind of identity.
pub fn plan(
    world: &World<'_>,
    settings: &Settings,
    part: &mut Part<'_>,
    is_switching: bool,
) -> Result<(String, Gate<'static>), Problem> {
    let name = name(settings);
    let (account, role) = (world.account(), world.role(&name));
    let account = account?;
    let (trust, provider_gate) = match settings.driver_identity {
        DriverIdentity::PodIdentity => (pod_identity_trust(settings), None),
        _ => irsa_trust(world, settings, part, &account)?,
    };
    let policy_arn = driver_policy_arn(&account.partition);
    let attach = AwsStep::AttachPolicy {
        role: name.clone(),
        policy_arn: policy_arn.clone(),
    };

    let Some(role) = &*role? else {
        let arn = role_arn(&account, &settings.role_path, &name);
        part.require(creation(settings, name, trust), provider_gate);
        part.require(attach, Some("the role"));
        return Ok((arn, Some("the role")));
    };
    if !names::belongs_to_cluster(&role.tags, &settings.cluster_name) {
        return Err(conflict(settings, &name, role));
    }
    let is_trusting = is_among(&trust, role);
    let mut statements = vec![trust];
    // Should the switch get stuck, the driver keeps the credentials that it has.
    if is_switching {
        statements.extend(
            former_trust(world, settings, &account)?.filter(|former| is_among(former, role)),
        );
    }
    if !document::says(&role.trust_policy, &statements, None) {
        let step = AwsStep::SetTrustPolicy {
            role: name.clone(),
            trust_policy: document::document(statements),
        };
        match is_trusting {
            true => part.adjust(step, provider_gate),
            false => part.require(step, provider_gate),
        };
    }
    let is_permitted = world.attached_policies(&name)?.contains(&policy_arn);
    if !is_permitted {
        part.require(attach, None);
    }
    keep_conventions(settings, part, name, role);
    Ok((
        role.arn.clone(),
        provider_gate.or((!is_trusting || !is_permitted).then_some("the role")),
    ))
}

fn creation(settings: &Settings, name: String, trust: Value) -> AwsStep {
    AwsStep::CreateRole {
        name,
        path: settings.role_path.clone(),
        trust_policy: document::document(vec![trust]),
        permissions_boundary: settings.permissions_boundary.clone(),
        tags: settings.cluster_tags(),
    }
}

fn conflict(settings: &Settings, name: &str, role: &Role) -> Problem {
    let message = format!(
        "The IAM role {name} has the operator's name but not its tag. Tag it {}={}, or pass --driver-role-arn {}.",
        names::CLUSTER_TAG,
        settings.cluster_name,
        role.arn
    );
    Problem::stalled(Reason::RoleConflict, message)
}

fn is_among(statement: &Value, role: &Role) -> bool {
    let wanted = document::meaning(statement, None);
    let mut actual = document::statements(&role.trust_policy)
        .into_iter()
        .flatten();
    actual.any(|actual| document::meaning(&actual, None) == wanted)
}

/// The statement for the kind of identity that the flags do not ask for.
fn former_trust(
    world: &World<'_>,
    settings: &Settings,
    account: &Account,
) -> Result<Option<Value>, Problem> {
    if settings.driver_identity != DriverIdentity::PodIdentity {
        return Ok(Some(pod_identity_trust(settings)));
    }
    let (namespace, name) = (&settings.driver_namespace, &settings.driver_service_account);
    Ok(cluster::issuer(world, settings)?
        .map(|issuer| trust::irsa(account, &issuer, namespace, name)))
}

fn pod_identity_trust(settings: &Settings) -> Value {
    trust::pod_identity(
        &settings.cluster_name,
        &settings.driver_namespace,
        &settings.driver_service_account,
    )
}

/// A boundary is never taken off: the operator has no right to.
fn keep_conventions(settings: &Settings, part: &mut Part<'_>, name: String, role: &Role) {
    if let Some(boundary_arn) = settings
        .permissions_boundary
        .clone()
        .filter(|wanted| role.permissions_boundary.as_ref() != Some(wanted))
    {
        part.adjust(
            AwsStep::SetPermissionsBoundary {
                role: name.clone(),
                boundary_arn,
            },
            None,
        );
    }
    tags::converge(
        part,
        Resource::Role { name },
        &role.tags,
        settings.cluster_tags(),
        &[],
        None,
    );
}

fn irsa_trust(
    world: &World<'_>,
    settings: &Settings,
    part: &mut Part<'_>,
    account: &Account,
) -> Result<(Value, Gate<'static>), Problem> {
    let issuer = cluster::issuer(world, settings)?.ok_or_else(|| {
        let message = format!(
            "EKS reports no OIDC issuer for {}. Pass --oidc-issuer.",
            settings.cluster_name
        );
        Problem::stalled(Reason::OidcProviderUnusable, message)
    })?;
    let arn = trust::provider_arn(account, &issuer);
    let trust = trust::irsa(
        account,
        &issuer,
        &settings.driver_namespace,
        &settings.driver_service_account,
    );
    let is_usable = provider::plan(world, settings, part, issuer, arn)?;
    Ok((trust, (!is_usable).then_some("the OIDC provider")))
}
