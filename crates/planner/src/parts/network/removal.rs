//! Taking rules and groups off the mount targets, unless that would cut a mount that is in use.

use std::collections::BTreeSet;

use ipnet::IpNet;

use super::access::Access;
use super::coverage::Placement;
use super::rules::who;
use crate::model::facts::{AccessPoint, Peer, Rule};
use crate::model::words::list;
use crate::model::{AwsStep, Observed, names};
use crate::mounts::changes::{nodes_cut, pods_cut};
use crate::mounts::users::Users;
use crate::mounts::{MountTargetAccess, Network, Route};
use crate::parts::context::Context;
use crate::parts::hold::{HELD, hold, is_forced};
use crate::parts::part::{Gate, Part};
use crate::parts::target::Target;

/// Tells whether a removal is held. `is_other_held`: a step of another part is.
pub fn plan(
    part: &mut Part<'_>,
    target: &Target,
    access: &Access<'_>,
    is_other_held: bool,
) -> Observed<bool> {
    let (cx, groups) = (access.cx, access.groups);
    let present = groups.present_rules();
    let unwanted = present.iter().filter(|rule| {
        groups
            .own_rules
            .as_ref()
            .is_some_and(|it| !it.contains(rule))
    });
    let (nfs, unrelated): (Vec<Rule>, Vec<Rule>) = unwanted.cloned().partition(Rule::covers_nfs);
    revoke(part, access, unrelated, None, None);
    let (shrinking, growing): (Vec<_>, Vec<_>) = (access.placements.iter())
        .filter(|it| it.present != it.planned)
        .partition(|it| !it.present.is_subset(&it.planned));
    regroup(part, &growing, groups.create_gate, None);
    if nfs.is_empty() && shrinking.is_empty() {
        return Ok(false);
    }

    let is_wide = |rule: &Rule| rule.is_for_everyone() || *rule != Rule::nfs(rule.peer.clone());
    let (wide, ordinary): (Vec<Rule>, Vec<Rule>) = nfs.into_iter().partition(is_wide);
    let narrowed = access.present_with(
        &present
            .iter()
            .filter(|it| !wide.contains(it))
            .cloned()
            .collect(),
    )?;
    let (before, after) = (access.present()?, access.planned()?);
    let mount_targets = target.mount_targets(cx)?;
    let users = Users::read(cx.world, target.id(), &mount_targets)?;

    // With part of the picture unread, the removals wait, and nobody is blamed.
    let is_known = !part.cut_short;
    let held =
        match is_known {
            true => (hold_for_pods(part, access, [&before, &after], &users)?).or(
                hold_for_outsiders(part, target, access, [&narrowed, &after], &users)?,
            ),
            false => None,
        };
    let gate = (held.or(groups.create_gate).or(groups.removal_gate))
        .or((!is_known).then_some("the mount targets' groups to be read"))
        .or(is_other_held.then_some(HELD));

    // A rule that is open to all does not wait for a typo to be mended, unless a pod needs it.
    let may_last = is_known && (held.is_some() || is_other_held || groups.is_refused);
    let goes_first = may_last
        && !wide.is_empty()
        && (is_forced(cx) || pods_cut([&before, &narrowed], &users)?.is_empty());
    let losers = match is_known {
        true => nodes_cut([&before, &after], &Route::OwnZone)?,
        false => BTreeSet::new(),
    };
    let losers = (!losers.is_empty()).then(|| format!("these nodes lose access: {}", list(losers)));
    revoke(
        part,
        access,
        wide,
        gate.filter(|_| !goes_first),
        losers.as_deref(),
    );
    revoke(part, access, ordinary, gate, losers.as_deref());
    regroup(part, &shrinking, gate, losers.as_deref());
    Ok(held.is_some() || !is_known)
}

fn revoke(
    part: &mut Part<'_>,
    access: &Access<'_>,
    rules: Vec<Rule>,
    gate: Gate<'_>,
    losers: Option<&str>,
) {
    let Some(first) = rules.first() else { return };
    let note = first.covers_nfs().then(|| {
        let who = who(access.vpc, &rules);
        format!(
            "{who} can then connect only if another rule admits them; {}",
            losers.unwrap_or("no node loses access")
        )
    });
    let group_id = access.groups.own_id().to_owned();
    part.adjust(AwsStep::RevokeIngress { group_id, rules }, gate)
        .note = note;
}

fn regroup(part: &mut Part<'_>, placements: &[&Placement], gate: Gate<'_>, losers: Option<&str>) {
    for Placement {
        mount_target,
        present,
        planned,
        ..
    } in placements
    {
        let Some(mount_target) = mount_target else {
            continue;
        };
        let step = AwsStep::SetMountTargetGroups {
            mount_target_id: mount_target.id.clone(),
            group_ids: planned.clone(),
        };
        let removed = list(present.difference(planned));
        part.require(step, gate).note = (!removed.is_empty()).then(|| {
            format!(
                "whom only {removed} admits can then not connect; {}",
                losers.unwrap_or("no node loses access")
            )
        });
    }
}

fn hold_for_pods(
    part: &mut Part<'_>,
    access: &Access<'_>,
    networks: [&Network<'_>; 2],
    users: &Users<'_>,
) -> Observed<Gate<'static>> {
    let cut = pods_cut(networks, users)?;
    if cut.is_empty() {
        return Ok(None);
    }
    let names: BTreeSet<&String> = cut.iter().map(|it| &it.node).collect();
    let nodes: Vec<_> = access
        .vpc
        .nodes
        .iter()
        .filter(|it| names.contains(&it.name))
        .collect();
    let message = format!(
        "The new rules might not admit {}, where the pod {} uses the file system, so the old ones stay. {}",
        list(names),
        list(cut.iter().map(|it| &it.pod)),
        access.cure(&nodes)?
    );
    Ok(hold(access.cx, part, &message))
}

/// A client outside the cluster cannot be seen, but its access point can.
fn hold_for_outsiders(
    part: &mut Part<'_>,
    target: &Target,
    access: &Access<'_>,
    [before, after]: [&Network<'_>; 2],
    users: &Users<'_>,
) -> Observed<Gate<'static>> {
    let cx = access.cx;
    let loses_range = |old: &MountTargetAccess| {
        let mut new = after
            .mount_targets
            .iter()
            .filter(|new| new.zone == old.zone);
        let mut ranges = access.vpc.vpc.cidrs.iter();
        new.any(|new| ranges.any(|range| admits_range(old, range) && !admits_range(new, range)))
    };
    if cx.spec.network.allow.vpc.is_some() || !before.mount_targets.iter().any(loses_range) {
        return Ok(None);
    }
    let named: BTreeSet<&str> = users
        .volumes()
        .filter_map(|it| it.source.access_point_id())
        .collect();
    let access_points = target.access_points(cx)?;
    let unexplained = (access_points.iter()).filter(|it| {
        !it.state.is_going() && !named.contains(it.id.as_str()) && !is_awaited(cx, it)
    });
    let unexplained = list(unexplained.map(|it| &it.id));
    if unexplained.is_empty() {
        return Ok(None);
    }
    let cure = match access.groups.own_rules {
        Some(_) => {
            "Write network.allow.vpc: true to keep it so. Or list those clients under network.allow, beside vpc: false and nodes: true."
        }
        None => {
            "Admit the VPC's ranges in a group of network.securityGroupIds, or admit only those clients there and force the change."
        }
    };
    let message = format!(
        "No PersistentVolume uses the access point {unexplained}, so an ECS task or another cluster may, and the whole VPC stays admitted. {cure}"
    );
    Ok(hold(cx, part, &message))
}

fn admits_range(mount_target: &MountTargetAccess, range: &IpNet) -> bool {
    let mut rules = mount_target.rules.iter().filter(|rule| rule.covers_nfs());
    rules.any(|rule| matches!(rule.peer, Peer::Cidr(cidr) if cidr.contains(range)))
}

/// Whether it is of a volume of the spec whose claims are still to come.
fn is_awaited(cx: &Context<'_>, access_point: &AccessPoint) -> bool {
    let tags = access_point
        .details
        .as_ref()
        .map(|it| &it.tags)
        .filter(|it| cx.owns(it));
    let name = tags.and_then(|tags| tags.get(names::VOLUME_TAG));
    (cx.spec.volumes.iter()).any(|it| Some(&it.name) == name && it.has_claims())
}
