//! A volume's handle and attributes, which the driver checks only when a pod mounts it.

use super::exam::User;
use super::{Cause, Report};
use efs_operator_planner::model::facts::DriverVolume;
use efs_operator_planner::model::names::is_id;
use efs_operator_planner::mounts::{Mount, has_option};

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
pub fn check<'a>(report: &mut Report, volumes: &[&'a DriverVolume]) -> Vec<(&'a str, User)> {
    let mut users = Vec::new();
    if volumes.is_empty() {
        return users;
    }
    report.check("PersistentVolumes", "handles and options", |found| {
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
        Ok(())
    });
    users
}

fn attribute<'a>(volume: &'a DriverVolume, name: &str) -> Option<&'a str> {
    let mut attributes = volume.attributes.iter();
    let (_, value) = attributes.find(|(key, _)| key.eq_ignore_ascii_case(name))?;
    Some(value)
}

fn user(it: &DriverVolume) -> User {
    let access_point_id = it.volume.source.access_point_id();
    User {
        title: format!("the volume {}", it.volume.name),
        mount: Mount::of(&it.volume),
        is_confined: it.volume.has_node_affinity,
        is_deleted_with_claim: !it.volume.retained,
        access_point_id: (access_point_id.filter(|id| is_id("fsap-", id))).map(str::to_owned),
        is_cross_account: ["crossaccount", "mounttargetip", "mounttargetipmap"]
            .iter()
            .any(|name| attribute(it, name).is_some_and(|value| value != "false")),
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
            // Without its path, the volume would mount the root.
            flaws.push(match key.eq_ignore_ascii_case("path") {
                true => (
                    "drivers from version 3 refuse the attribute \"path\"".to_owned(),
                    "Move its value into the handle, as in fs-ID:/directory",
                ),
                false => (flaw, "Remove it from volumeAttributes"),
            });
        }
    }
    let options = &it.volume.mount_options;
    if it.volume.declines_tls && (has_option(options, "tls") || has_option(options, "iam")) {
        let flaw = "its mount options need TLS, but encryptInTransit is false";
        flaws.push((flaw.to_owned(), "Remove encryptInTransit"));
    }
    if it.access_modes.iter().eq(["ReadOnlyMany"]) {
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
