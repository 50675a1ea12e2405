//! A volume's handle and attributes, which the driver checks only when a pod mounts it.

use std::collections::BTreeMap;
use std::net::IpAddr;

use super::exam::{Exam, User};
use super::report::{Checked, Findings};
use super::{Cause, Report, Topic, Verdict};
use crate::model::facts::{Compute, DriverVolume, Volume};
use crate::model::names::is_id;
use crate::model::words::list;
use crate::mounts::{Mount, Route, options};

const ATTRIBUTES: [&str; 5] = [
    "encryptintransit",
    "mounttargetip",
    "mounttargetipmap",
    "crossaccount",
    "storage.kubernetes.io/csiprovisioneridentity",
];

/// How to change what cannot be edited. With the policy Delete, the access point would go too.
pub const RECREATE: &str = "A volume's csi block cannot be edited: to change it, first set the reclaim policy to Retain, then delete the volume and its claim and create them again. The files stay.";

/// Gives the file system of each volume that names one properly.
pub(super) fn check<'a>(
    exam: &Exam<'_>,
    report: &mut Report,
    volumes: &[&'a DriverVolume],
) -> Vec<(&'a str, User)> {
    let mut users = Vec::new();
    if volumes.is_empty() {
        return users;
    }
    report.check("PersistentVolumes", Topic::Handles, |found| {
        found.note = Some(format!("{} checked.", volumes.len()));
        for it in volumes {
            let name = &it.volume.name;
            if it.handle.starts_with("s3files:") {
                let message = format!("The volume {name} is on S3 Files, not EFS.");
                found.doubt(message, "Check it by hand.");
                continue;
            }
            for (flaw, change) in flaws(it) {
                found.fault(
                    Cause::VolumeInvalid,
                    format!("The volume {name} cannot be mounted: {flaw}."),
                    format!("{change}. {RECREATE}"),
                );
            }
            let id = it.volume.source.target().filter(|id| is_id("fs-", id));
            users.extend(id.map(|id| (id, user(it))));
        }
        let in_handle = |it: &'a DriverVolume| {
            it.volume
                .source
                .access_point_id()
                .filter(|id| it.handle.ends_with(id))
        };
        check_options(found, volumes.iter().map(|it| (&it.volume, in_handle(it))));
        check_fargate(exam, found, volumes.iter().map(|it| &it.volume))
    });
    users
}

/// Each volume comes with the access point in its handle.
pub(crate) fn check_options<'a>(
    found: &mut Findings,
    volumes: impl Iterator<Item = (&'a Volume, Option<&'a str>)>,
) {
    let mut alike: BTreeMap<_, Vec<&String>> = BTreeMap::new();
    for (volume, access_point) in volumes {
        let declines_tls = volume.declines_tls;
        for refusal in options::refused(
            &volume.mount_options,
            options::Setting {
                access_point,
                declines_tls,
            },
        ) {
            alike.entry(refusal).or_default().push(&volume.name);
        }
    }
    for ((option, why), names) in alike {
        let message = format!(
            "The volume {} has the mount option {option}, which fails, as {why}.",
            list(&names)
        );
        // Without its access point, the volume would mount the root.
        let cure = match why {
            options::NEEDS_TLS => format!("Remove the attribute encryptInTransit. {RECREATE}"),
            _ => format!(
                "Remove it from mountOptions: `kubectl edit pv {}`",
                names[0]
            ),
        };
        found.fault(Cause::MountOptionsInvalid, message, cure);
    }
}

pub(crate) fn check_fargate<'a>(
    exam: &Exam<'_>,
    found: &mut Findings,
    volumes: impl Iterator<Item = &'a Volume>,
) -> Checked {
    let typed = Vec::from_iter(volumes.filter(|it| it.has_typed_handle).map(|it| &it.name));
    if !typed.is_empty() && !exam.nodes(|it| it.compute == Compute::Fargate)?.is_empty() {
        found.add(
            if exam.node.is_some() { Verdict::Fault } else { Verdict::Warning },
            Cause::FargateCannotMount,
            format!("Pods on Fargate cannot mount the volume {}, as its handle begins with efs:, which drivers 3.0.0 to 3.4.2 write.", list(typed)),
            format!("Keep its pods on EC2 nodes, or take efs: off the handle. {RECREATE} New claims work there once their class has provisioner: Operator."),
        );
    }
    Ok(())
}

fn attribute<'a>(volume: &'a DriverVolume, name: &str) -> Option<&'a str> {
    let mut attributes = volume.attributes.iter();
    let (_, value) = attributes.find(|(key, _)| key.eq_ignore_ascii_case(name))?;
    Some(value)
}

/// As Go's ParseBool reads it.
fn switch(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}

fn user(it: &DriverVolume) -> User {
    let access_point_id = it.volume.source.access_point_id();
    User {
        title: format!("the volume {}", it.volume.name),
        mount: Mount::of(&it.volume),
        is_confined: it.volume.has_node_affinity,
        is_deleted_with_claim: !it.volume.retained && !it.volume.is_operators(),
        access_point_id: (access_point_id.filter(|id| is_id("fsap-", id))).map(str::to_owned),
        is_cross_account: attribute(it, "crossaccount").and_then(switch) == Some(true)
            || (["mounttargetip", "mounttargetipmap"].iter())
                .any(|name| attribute(it, name).is_some()),
    }
}

fn is_handle(handle: &str) -> bool {
    let handle = handle.strip_prefix("efs:").unwrap_or(handle);
    match handle.split(':').collect::<Vec<_>>()[..] {
        // One colon makes an access point's id a directory.
        [id, path] => is_id("fs-", id) && !is_id("fsap-", path),
        [id] | [id, _, ""] => is_id("fs-", id),
        [id, _, access_point] => is_id("fs-", id) && is_id("fsap-", access_point),
        _ => false,
    }
}

fn flaws(it: &DriverVolume) -> Vec<(String, &'static str)> {
    let mut flaws = Vec::new();
    if !is_handle(&it.handle) {
        flaws.push((
            format!("its volumeHandle is {:?}", it.handle),
            "Write fs-ID, fs-ID:/directory or, with two colons, fs-ID::fsap-ID",
        ));
    }
    for key in it.attributes.keys() {
        if !ATTRIBUTES.contains(&key.to_lowercase().as_str()) {
            let flaw = format!("the driver refuses the attribute {key:?}");
            // Without its path or its access point, the volume would mount another directory.
            flaws.push(match key.eq_ignore_ascii_case("path") {
                true => (
                    "drivers from version 3 refuse the attribute \"path\"".to_owned(),
                    // Not `access_point_id()`: one that follows a single colon must be kept too.
                    match it.handle.contains(":fsap-") {
                        true => "Move its value into the handle, as in fs-ID:/directory:fsap-ID",
                        false => "Move its value into the handle, as in fs-ID:/directory",
                    },
                ),
                false => (flaw, "Remove it from volumeAttributes"),
            });
        }
    }
    let is_switch: fn(&str) -> bool = |text| switch(text).is_some();
    for (name, is_valid, change) in [
        ("encryptInTransit", is_switch, "Write \"true\" or \"false\""),
        ("crossaccount", is_switch, "Write \"true\" or \"false\""),
        (
            "mounttargetip",
            |text| text.parse::<IpAddr>().is_ok(),
            "Write a mount target's IP address",
        ),
        (
            "mounttargetipmap",
            |text| serde_json::from_str::<BTreeMap<String, IpAddr>>(text).is_ok(),
            "Write a JSON object of zones and addresses",
        ),
    ] {
        if let Some(value) = attribute(it, name).filter(|value| !is_valid(value)) {
            flaws.push((format!("its attribute {name} is {value:?}"), change));
        }
    }
    if attribute(it, "crossaccount").and_then(switch) == Some(true)
        && matches!(Mount::of(&it.volume).route, Route::Address(_))
    {
        let flaw = "it has both crossaccount and mounttargetip";
        flaws.push((flaw.to_owned(), "Remove one of them"));
    }
    if it.terms.is_block {
        flaws.push((
            "EFS has no block mode".to_owned(),
            "Use the volumeMode Filesystem",
        ));
    }
    // The kubelet passes on only the first.
    if it
        .terms
        .access_modes
        .first()
        .is_some_and(|it| it == "ReadOnlyMany")
    {
        flaws.push((
            "the driver refuses the access mode ReadOnlyMany".to_owned(),
            "Use ReadWriteMany, with the mount option ro",
        ));
    }
    flaws
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn an_access_point_comes_after_two_colons(id in "(efs:)?fs-[0-9a-f]{8,40}", path in "(/[a-zé ]{1,5}){0,2}", access_point in "fsap-[0-9a-f]{17}") {
            for good in [id.clone(), format!("{id}:{path}"), format!("{id}:{path}:{access_point}")] {
                prop_assert!(is_handle(&good), "{good}");
            }
            for bad in [format!("{id}:{access_point}"), format!("{id}:::{access_point}"), format!(" {id}"), format!("{id}é"), access_point] {
                prop_assert!(!is_handle(&bad), "{bad}");
            }
        }
    }
}
