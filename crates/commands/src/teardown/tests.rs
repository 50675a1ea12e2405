use std::collections::BTreeMap;
use std::sync::Arc;

use super::*;
use efs_operator_planner::model::facts::{
    AccessPoint, AccessPointDetails, Account, FileSystem, MountTarget, NetworkInterface,
    Replication, Role, SecurityGroup, Tags, Volume, VolumeSource,
};
use efs_operator_planner::model::{
    AwsRead, AwsStep, Fact, Fault, FaultKind, KubeRead, Observed, Read, Source, names,
};

/// What the cluster `old` left: `fs-1` with a mount target, a replica and a group, and its roles.
#[derive(Default)]
struct Remains {
    access_point_of: Option<&'static str>,
    interface: Option<&'static str>,
    inline_policy: Option<&'static str>,
    denied: Option<Read>,
}

fn tagged(cluster: &str) -> Tags {
    [(names::CLUSTER_TAG.to_owned(), cluster.to_owned())].into()
}

impl Source for Remains {
    fn get(&self, read: &Read) -> Option<Observed<Fact>> {
        if self.denied.as_ref() == Some(read) {
            return Some(Err(Fault::new(FaultKind::Denied, "efs:Read", "", "")));
        }
        let Read::Aws(read) = read else { return None };
        Some(Ok(match read {
            AwsRead::Cluster { .. } => Fact::Cluster(Arc::default()),
            AwsRead::Account {} => Fact::Account(Arc::new(Account {
                id: "1".into(),
                partition: "aws".into(),
            })),
            AwsRead::AccessPoints { .. } => {
                let found = self.access_point_of.map(|cluster| AccessPoint {
                    details: Some(Box::new(AccessPointDetails {
                        tags: tagged(cluster),
                        ..Default::default()
                    })),
                    ..Default::default()
                });
                Fact::AccessPoints(Vec::from_iter(found).into())
            }
            AwsRead::MountTargets { .. } => Fact::MountTargets(vec![MountTarget::default()].into()),
            AwsRead::Replication { .. } => Fact::Replication(Some(Replication::default()).into()),
            AwsRead::GroupInterfaces { .. } => {
                let description = self
                    .interface
                    .unwrap_or("EFS mount target for fs-1 (fsmt-1)");
                let interface = NetworkInterface {
                    id: "eni-1".into(),
                    description: description.into(),
                };
                Fact::GroupInterfaces(vec![interface].into())
            }
            AwsRead::Role { name } => {
                let role = name.starts_with("efs-operator").then(|| Role {
                    tags: tagged("old"),
                    ..Default::default()
                });
                Fact::Role(role.into())
            }
            AwsRead::AttachedPolicies { .. } => Fact::AttachedPolicies(Arc::default()),
            AwsRead::InlinePolicies { .. } => {
                let name = self.inline_policy.unwrap_or("efs-operator");
                Fact::InlinePolicies(vec![name.to_owned()].into())
            }
            _ => return None,
        }))
    }
}

fn plan(world: &World<'_>) -> Result<Teardown, Refusal> {
    let request = Request {
        file_systems: &[FileSystem {
            id: "fs-1".into(),
            tags: tagged("old"),
            ..Default::default()
        }],
        groups: &[SecurityGroup {
            tags: tagged("old"),
            ..Default::default()
        }],
        delete_data: true,
        storages: &[],
        agreed: None,
    };
    teardown(world, &Settings::new("old", "eu-west-1"), &request)
}

/// Those that must wait are in brackets.
fn actions(remains: Remains) -> String {
    let steps = plan(&World::new(&remains)).unwrap().steps;
    let actions = steps.iter().map(|step| {
        let action = serde_json::json!(step)["action"].to_string();
        let action = action.trim_matches('"').trim_start_matches("Delete");
        match step.is_due {
            true => action.to_owned(),
            false => format!("({action})"),
        }
    });
    actions.collect::<Vec<_>>().join(" ")
}

#[test]
fn each_thing_waits_for_what_is_attached_to_it() {
    let remains = Remains {
        access_point_of: Some("old"),
        ..Remains::default()
    };
    assert_eq!(
        actions(remains),
        "AccessPoint MountTarget Replication (FileSystem) (SecurityGroup) InlinePolicy (Role)"
    );
}

#[test]
fn what_others_have_built_on_stays() {
    let shared = Remains {
        access_point_of: Some("other"),
        ..Remains::default()
    };
    assert_eq!(actions(shared), "InlinePolicy (Role)");
    let reused = Remains {
        interface: Some("a bastion host"),
        inline_policy: Some("audit"),
        ..Remains::default()
    };
    assert_eq!(actions(reused), "MountTarget Replication (FileSystem)");
}

#[test]
fn a_mount_targets_interface_is_known_in_the_documented_wording_too() {
    let removes_group = |description| {
        let remains = Remains {
            interface: Some(description),
            ..Remains::default()
        };
        actions(remains).contains("(SecurityGroup)")
    };
    assert!(removes_group("Mount target fsmt-1 for file system fs-1"));
    assert!(removes_group("EFS mount target for fs-1 (fsmt-1)"));
    assert!(!removes_group("a client of fs-1"));
}

#[test]
fn any_read_that_fails_refuses_the_whole() {
    let remains = Remains::default();
    let world = World::new(&remains);
    plan(&world).unwrap();
    for read in world.reads() {
        let remains = Remains {
            denied: Some(read.clone()),
            ..Remains::default()
        };
        assert!(plan(&World::new(&remains)).is_err(), "{read:?}");
    }
}

#[test]
fn an_access_point_that_a_living_cluster_mounts_is_not_deleted() {
    let judge = |doomed: &str| {
        let volume = Volume {
            name: "reports".into(),
            source: VolumeSource::from_handle("fs-1::fsap-1", &[]),
            ..Default::default()
        };
        let file_system_id = "fs-1".to_owned();
        let read = KubeRead::VolumesOn {
            file_system_id: file_system_id.clone(),
        };
        let facts = BTreeMap::from([(Read::from(read), Ok(Fact::VolumesOn(vec![volume].into())))]);
        let (mut plan, access_point_id) = (Teardown::default(), doomed.to_owned());
        plan.add(
            AwsStep::DeleteAccessPoint {
                file_system_id,
                access_point_id,
            },
            true,
        );
        plan.spares_cluster(&World::new(&facts))
    };
    assert_eq!(judge("fsap-2"), Ok(()));
    let Refusal(why) = judge("fsap-1").unwrap_err();
    assert!(why.contains("fsap-1, through the volume reports"), "{why}");
}
