//! The driver's IAM role, and the OIDC provider that it trusts.

use serde_json::Value;

use crate::names::STS_AUDIENCE;
use crate::observed::{Account, Role};
use crate::part::{Gate, Part};
use crate::{
    Arn, AwsStep, DriverIdentity, Problem, Reason, Resource, Settings, World, cluster,
    iam_document, names, tags, trust,
};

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
    let policy_arn = names::driver_policy_arn(&account.partition);
    let attach = AwsStep::AttachPolicy {
        role: name.clone(),
        policy_arn: policy_arn.clone(),
    };

    let Some(role) = &*role? else {
        let Settings {
            role_path: path,
            permissions_boundary,
            ..
        } = settings.clone();
        let arn = format!(
            "arn:{}:iam::{}:role{path}{name}",
            account.partition, account.id
        );
        let trust_policy = iam_document::document(vec![trust]);
        part.require(
            AwsStep::CreateRole {
                name,
                path,
                trust_policy,
                permissions_boundary,
                tags: tags::for_cluster(settings),
            },
            provider_gate,
        );
        part.require(attach, Some("the role"));
        return Ok((arn, Some("the role")));
    };
    if !names::belongs_to_cluster(&role.tags, &settings.cluster_name) {
        let message = format!(
            "The IAM role {name} has the operator's name but not its tag. Tag it {}={}, or pass --driver-role-arn {}.",
            names::CLUSTER_TAG,
            settings.cluster_name,
            role.arn
        );
        return Err(Problem::stalled(Reason::RoleConflict, message));
    }
    let is_trusting = is_among(&trust, role);
    let mut statements = vec![trust];
    // Should the switch get stuck, the driver keeps the credentials that it has.
    if is_switching {
        statements.extend(
            former_trust(world, settings, &account)?.filter(|former| is_among(former, role)),
        );
    }
    if !iam_document::says(&role.trust_policy, &statements, None) {
        let step = AwsStep::SetTrustPolicy {
            role: name.clone(),
            trust_policy: iam_document::document(statements),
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

fn is_among(statement: &Value, role: &Role) -> bool {
    let wanted = iam_document::meaning(statement, None);
    let mut actual = iam_document::statements(&role.trust_policy)
        .into_iter()
        .flatten();
    actual.any(|actual| iam_document::meaning(&actual, None) == wanted)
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
        tags::for_cluster(settings),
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
    let is_usable = plan_provider(world, settings, part, issuer, arn)?;
    Ok((trust, (!is_usable).then_some("the OIDC provider")))
}

/// Every IRSA role of the cluster depends on the provider, so it is never deleted.
fn plan_provider(
    world: &World<'_>,
    settings: &Settings,
    part: &mut Part<'_>,
    issuer: String,
    arn: String,
) -> Result<bool, Problem> {
    let Some(provider) = &*world.oidc_provider(&arn)? else {
        part.require(
            AwsStep::CreateOidcProvider {
                issuer,
                tags: tags::for_cluster(settings),
            },
            None,
        );
        return Ok(false);
    };
    let ours = names::belongs_to_cluster(&provider.tags, &settings.cluster_name);
    let has_audience = provider
        .audiences
        .iter()
        .any(|audience| audience == STS_AUDIENCE);
    if ours {
        tags::converge(
            part,
            Resource::OidcProvider { arn: arn.clone() },
            &provider.tags,
            tags::for_cluster(settings),
            &[],
            None,
        );
    }
    match (has_audience, ours) {
        (true, _) => {}
        (false, true) => drop(part.require(AwsStep::AddOidcAudience { provider_arn: arn }, None)),
        (false, false) => part.stall(Reason::OidcProviderUnusable, trust::missing_audience(&arn)),
    }
    Ok(has_audience)
}
