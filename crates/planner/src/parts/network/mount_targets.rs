//! One mount target in each zone. None is ever moved or removed here: that would hang its pods.

use std::collections::BTreeSet;
use std::sync::Arc;

use efs_operator_crd::IpAddressType;

use super::attached;
use super::coverage::{Coverage, Placement};
use super::groups::Groups;
use super::routes;
use super::zones::{Zone, cluster_is_ipv6, unmatched_tags};
use crate::model::facts::{MountTarget, State, Subnet};
use crate::model::words::list;
use crate::model::{AwsRead, AwsStep, FaultKind, Step};
use crate::mounts::Route;
use crate::parts::context::Context;
use crate::parts::part::Part;
use crate::parts::target::Target;
use crate::status::{Problem, Reason, WarningReason};

pub fn plan(
    cx: &Context<'_>,
    part: &mut Part<'_>,
    target: &Target,
    subnets: &[Subnet],
    zones: &[Zone<'_>],
    groups: &Groups,
) -> Coverage {
    let one_zone = target.file_system.zone.as_deref();
    let coverage = Coverage {
        available: 0,
        expected: 0,
        complete: false,
        placements: Vec::new(),
        attached_groups: Some(BTreeSet::new()),
    };
    let mut planner = Planner {
        cx,
        part,
        target,
        groups,
        ipv6: cluster_is_ipv6(cx, zones),
        coverage,
    };
    for zone in zones
        .iter()
        .filter(|zone| one_zone.is_none_or(|only| only == zone.name))
    {
        match zone.mount_target {
            Some(mount_target) => planner.keep(zone, mount_target),
            None => planner.cover(zone),
        }
    }
    let mut coverage = planner.coverage;
    coverage.complete = coverage.available > 0 && coverage.available == coverage.expected;

    wait_for_creation(cx, part, target, zones);
    if coverage.expected == 0 {
        part.problems.push(nowhere_to_mount(cx, target, subnets));
    }
    let mut inhabited = zones.iter().filter(|zone| holds_pods(cx, zone)).peekable();
    if let Some(only) = one_zone
        && inhabited.peek().is_some()
        && inhabited.all(|zone| zone.name != only)
    {
        part.warn(WarningReason::ZoneUncovered, format!("This One Zone storage confines its pods to {only}, which has no node. Add one there."));
    }
    coverage
}

fn nowhere_to_mount(cx: &Context<'_>, target: &Target, subnets: &[Subnet]) -> Problem {
    if !target.ours {
        return missing_on_borrowed(cx, target, "any zone");
    }
    let one_zone = target.file_system.zone.as_ref();
    let place = one_zone.map_or(String::new(), |zone| format!(" in {zone}"));
    let in_reach = |subnet: &&Subnet| one_zone.is_none_or(|zone| subnet.zone == *zone);
    let candidates = Vec::from_iter(subnets.iter().filter(in_reach));
    let message = match unmatched_tags(&cx.spec.network.subnets.match_tags, &candidates) {
        Some(tags) => format!(
            "No subnet of the cluster's VPC{place} is tagged {tags}. Correct network.subnets.matchTags, or tag the subnets. A shared VPC hides its owner's tags: use network.subnets.ids there."
        ),
        None => format!(
            "No subnet{place} that network.subnets allows can hold a mount target. Widen it, or add a subnet to the VPC."
        ),
    };
    Problem::stalled(Reason::NoUsableSubnet, message)
}

fn wait_for_creation(cx: &Context<'_>, part: &mut Part<'_>, target: &Target, zones: &[Zone<'_>]) {
    let creating: Vec<_> = zones
        .iter()
        .filter(|zone| {
            zone.mount_target
                .is_some_and(|found| found.state == State::Creating)
        })
        .collect();
    if !creating.is_empty() {
        let message = format!(
            "AWS is creating the mount targets in {}, which takes a minute or two.",
            list(creating.iter().map(|zone| &zone.name))
        );
        let problem = Problem::working(Reason::CreatingMountTargets, message)
            .affecting_ready(creating.iter().any(|zone| holds_pods(cx, zone)));
        let file_system_id = target.id().to_owned();
        part.wait(problem, AwsRead::MountTargets { file_system_id });
    }
}

fn holds_pods(cx: &Context<'_>, zone: &Zone<'_>) -> bool {
    cx.serves_pods() && !zone.nodes.is_empty()
}

fn missing_on_borrowed(cx: &Context<'_>, target: &Target, place: &str) -> Problem {
    let message = format!(
        "{} is borrowed and has no mount target in {place}. Have its owner create one, narrow network.subnets, or take it over with `efs-operator adopt {}`.",
        target.id(),
        cx.name
    );
    Problem::stalled(Reason::MountTargetMissing, message)
}

struct Planner<'b, 'c> {
    cx: &'b Context<'b>,
    part: &'b mut Part<'c>,
    target: &'b Target,
    groups: &'b Groups,
    ipv6: bool,
    coverage: Coverage,
}

impl Planner<'_, '_> {
    /// A zone without a mount target.
    fn cover(&mut self, zone: &Zone<'_>) {
        let (cx, name) = (self.cx, &zone.name);
        let is_missed = holds_pods(cx, zone) && routes::any(cx, |it| *it == Route::OwnZone);
        if zone.subnets.is_empty() {
            if is_missed {
                let nodes = list(zone.nodes.iter().map(|node| &node.name));
                let message = format!(
                    "{name} has no mount target, as network.subnets allows no subnet there, so pods on {nodes} cannot mount."
                );
                self.part.warn(WarningReason::ZoneUncovered, message);
            }
            return;
        }
        let is_needed = is_missed
            || (self.target.ours && holds_pods(cx, zone))
            || !cx.spec.network.subnets.ids.is_empty()
            || self.target.file_system.zone.is_some();
        let obstacle = match zone.choose(cx.spec.network.ip_address_type, self.ipv6) {
            _ if !self.target.ours => missing_on_borrowed(cx, self.target, name),
            Err(why) => Problem::stalled(
                Reason::NoUsableSubnet,
                format!(
                    "{name} cannot have a mount target: {why}. Make a subnet there usable, or leave the zone out of network.subnets."
                ),
            ),
            Ok(choice) => {
                return self.create(
                    zone,
                    &choice.subnet.id,
                    choice.ip_address_type,
                    choice.why,
                    is_needed,
                );
            }
        };
        if is_needed {
            self.coverage.expected += 1;
            self.part.problems.push(obstacle);
        }
    }

    fn create(
        &mut self,
        zone: &Zone<'_>,
        subnet_id: &str,
        ip_address_type: IpAddressType,
        why: String,
        is_needed: bool,
    ) {
        let step = Step::from(AwsStep::CreateMountTarget {
            file_system_id: self.target.id().to_owned(),
            zone: zone.name.clone(),
            subnet_id: subnet_id.to_owned(),
            ip_address_type,
            group_ids: self.groups.wanted.clone(),
        });
        let gate = self.target.opening_gate().or(self.groups.create_gate);
        if let Some(fault) = self
            .part
            .fault_of(&step)
            .filter(|fault| !is_needed && fault.kind == FaultKind::Refused)
        {
            self.part.warn(WarningReason::ZoneSkipped, format!("{} has no mount target ({fault}). It has no nodes either; leave it out of network.subnets.", zone.name));
            self.part.keep(step, Some("another try"));
            return;
        }
        let planned = if holds_pods(self.cx, zone) {
            self.part.require(step, gate)
        } else {
            self.part.adjust(step, gate)
        };
        planned.note = Some(why);
        self.coverage.expected += 1;
        self.coverage.placements.push(Placement {
            mount_target: None,
            zone: zone.name.clone(),
            ip_address_type,
            present: BTreeSet::new(),
            planned: self.groups.wanted.clone(),
        });
    }

    fn keep(&mut self, zone: &Zone<'_>, mount_target: &MountTarget) {
        let (id, name) = (&mount_target.id, &zone.name);
        self.coverage.expected += 1;
        self.warn_of_difference(zone, mount_target);
        if !mount_target.state.is_usable() {
            self.coverage.attached_groups = None;
        }
        match mount_target.state {
            State::Available | State::Updating => {
                self.coverage.available += 1;
                self.keep_groups(mount_target);
            }
            State::Error => {
                let why = (mount_target.status_message.as_ref())
                    .map_or(String::new(), |it| format!(" ({it})"));
                let message = format!(
                    "AWS reports the mount target {id} in {name} in state error{why}. Remove the cause, then run `aws efs delete-mount-target --mount-target-id {id}` so that it can be made again."
                );
                self.part.stall(Reason::MountTargetFailed, message);
            }
            State::Deleting | State::Deleted => {
                let problem = Problem::working(
                    Reason::Updating,
                    format!(
                        "Someone deleted the mount target {id} in {name}; waiting for it to go."
                    ),
                );
                let read = AwsRead::MountTargets {
                    file_system_id: self.target.id().to_owned(),
                };
                self.part
                    .wait(problem.affecting_ready(holds_pods(self.cx, zone)), read);
            }
            State::Creating => {}
        }
    }

    fn keep_groups(&mut self, mount_target: &MountTarget) {
        let (cx, id) = (self.cx, &mount_target.id);
        let groups = self.part.section(|part| {
            let present = cx.world.mount_target_groups(id)?;
            let planned = attached::planned(cx, part, self.target, self.groups, id, &present)?;
            Ok((Arc::unwrap_or_clone(present), planned))
        });
        let Some((present, planned)) = groups else {
            self.coverage.attached_groups = None;
            return;
        };
        if let Some(attached) = &mut self.coverage.attached_groups {
            attached.extend(present.iter().cloned());
        }
        self.coverage.placements.push(Placement {
            mount_target: Some(mount_target.clone()),
            zone: mount_target.zone.clone(),
            ip_address_type: mount_target.ip_address_type(),
            present,
            planned,
        });
    }

    fn warn_of_difference(&mut self, zone: &Zone<'_>, mount_target: &MountTarget) {
        let MountTarget { id, subnet_id, .. } = mount_target;
        let actual = mount_target.ip_address_type();
        let difference = if zone.subnets.iter().all(|subnet| subnet.id != *subnet_id) {
            format!("is in {subnet_id}, which network.subnets leaves out")
        } else if self
            .cx
            .spec
            .network
            .ip_address_type
            .is_some_and(|written| written != actual)
        {
            format!("is {actual:?}, unlike network.ipAddressType")
        } else {
            return;
        };
        let message = format!(
            "The mount target {id} in {} {difference}. It stays, since removing it would hang its pods.",
            zone.name
        );
        self.part.warn(WarningReason::MountTargetDiffers, message);
    }
}
