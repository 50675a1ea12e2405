//! The cluster's OIDC provider. Every IRSA role of the cluster depends on it, so it is never deleted.

use crate::iam::trust;
use crate::model::{AwsStep, Resource, Settings, World, names};
use crate::parts::part::Part;
use crate::parts::tags;
use crate::status::{Problem, Reason};

/// Tells whether STS would take the cluster's tokens.
pub fn plan(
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
                tags: settings.cluster_tags(),
            },
            None,
        );
        return Ok(false);
    };
    let ours = names::belongs_to_cluster(&provider.tags, &settings.cluster_name);
    let has_audience = provider.has_sts_audience();
    if ours {
        tags::converge(
            part,
            Resource::OidcProvider { arn: arn.clone() },
            &provider.tags,
            settings.cluster_tags(),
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
