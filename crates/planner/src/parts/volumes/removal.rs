//! Removing claims and their PersistentVolumes.

use std::collections::BTreeSet;

use super::ownership::{own_claims, own_volumes};
use crate::model::facts::{Claim, Volume};
use crate::model::words::list;
use crate::model::{KubeRead, KubeStep, Observed};
use crate::parts::context::Context;
use crate::parts::part::{Gate, Part};
use crate::status::{Problem, Reason};

/// Removes our claims and volumes, but for those of the `kept` namespaces and names.
pub fn remove_others(
    cx: &Context<'_>,
    part: &mut Part<'_>,
    kept: &BTreeSet<(&str, &str)>,
) -> Observed<()> {
    let mut claims = own_claims(cx)?;
    claims.retain(|claim| !kept.contains(&(&claim.namespace, &claim.name)));
    let held = BTreeSet::from_iter(claims.iter().filter_map(|it| it.volume_name.as_ref()));
    let volumes = own_volumes(cx)?;
    let selected = volumes.iter().filter(|it| it.is_selected);
    let selected = BTreeSet::from_iter(selected.map(|it| &it.name));
    for claim in &claims {
        let remove = |part: &mut Part<'_>| remove_claim_when_unused(cx, part, claim, None);
        match claim.volume_name.iter().any(|it| selected.contains(it)) {
            true => part.aside(claim.reference(), |part| Ok(remove(part)?)),
            false => remove(part)?,
        }
    }
    for volume in &volumes {
        let Some(claim) =
            (volume.claim.clone()).filter(|it| !kept.contains(&(&it.namespace, &it.name)))
        else {
            continue;
        };
        let gate = held.contains(&volume.name).then_some("its claim to go");
        match volume.is_selected {
            true => part.aside(claim, |part| {
                remove_volume(part, volume, gate);
                Ok(())
            }),
            false => remove_volume(part, volume, gate),
        }
    }
    Ok(())
}

/// In words, the pods that keep a claim from being deleted.
pub fn pods_of(cx: &Context<'_>, namespace: &str, claim: &str) -> Observed<Vec<String>> {
    let pods = cx.world.claim_users(namespace)?;
    let users = pods
        .iter()
        .filter(|pod| pod.claims.iter().any(|it| it == claim));
    let titles = users.map(|pod| match pod.has_finished {
        true => format!("{} (finished)", pod.name),
        false => pod.name.clone(),
    });
    Ok(titles.collect())
}

pub fn remove_claim_when_unused(
    cx: &Context<'_>,
    part: &mut Part<'_>,
    claim: &Claim,
    gate: Gate<'_>,
) -> Observed<()> {
    let Claim {
        namespace, name, ..
    } = claim;
    let pods = pods_of(cx, namespace, name)?;
    if !pods.is_empty() {
        let message = format!(
            "The claim {namespace}/{name} must be removed or replaced, which leaves its files. Delete the pods that use it: {}.",
            list(pods.iter())
        );
        let read = KubeRead::ClaimUsers {
            namespace: namespace.clone(),
        };
        part.wait(Problem::retrying(Reason::VolumeInUse, message), read);
    }
    remove_claim(
        part,
        claim,
        gate.or((!pods.is_empty()).then_some("its pods to stop")),
    );
    Ok(())
}

pub fn remove_claim(part: &mut Part<'_>, claim: &Claim, gate: Gate<'_>) {
    let Claim {
        namespace,
        name,
        version,
        ..
    } = claim.clone();
    if claim.deleting {
        part.problems.push(Problem::working(
            Reason::Updating,
            format!("Kubernetes is removing the claim {namespace}/{name}."),
        ));
    } else {
        part.adjust(
            KubeStep::DeleteClaim {
                namespace,
                name,
                version,
            },
            gate,
        );
    }
}

pub fn remove_volume(part: &mut Part<'_>, volume: &Volume, gate: Gate<'_>) {
    if volume.deleting {
        part.problems.push(Problem::working(
            Reason::Updating,
            format!(
                "Kubernetes is removing the PersistentVolume {}.",
                volume.name
            ),
        ));
    } else {
        part.adjust(
            KubeStep::DeleteVolume {
                name: volume.name.clone(),
                version: volume.version.clone(),
            },
            gate,
        );
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use super::*;
    use crate::model::Fact;
    use crate::model::facts::ClaimUser;
    use crate::parts::testing::outline;

    #[test]
    fn one_listing_serves_a_namespace_and_a_finished_pod_holds_its_claim() {
        let job = ClaimUser {
            name: "job".into(),
            claims: vec!["b".into()],
            has_finished: true,
        };
        let namespace = "team".to_owned();
        let read = KubeRead::ClaimUsers {
            namespace: namespace.clone(),
        };
        let facts = vec![(read.into(), Fact::ClaimUsers(Arc::new(vec![job])))];
        let planned = outline(json!({}), json!({}), facts, |cx, part| {
            for name in ["a", "b", "c"] {
                let claim = Claim {
                    namespace: namespace.clone(),
                    name: name.into(),
                    ..Default::default()
                };
                remove_claim_when_unused(cx, part, &claim, None).unwrap();
            }
            assert_eq!(cx.world.reads().len(), 1);
        });
        assert_eq!(planned, "DeleteClaim (DeleteClaim) DeleteClaim");
    }
}
