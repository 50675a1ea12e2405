//! Moving in a file system that an operator has kept before.

use std::sync::Arc;

use efs_operator_crd::EfsStorageSpec;
use efs_operator_planner::model::facts::*;
use efs_operator_planner::model::{
    AwsRead, Fact, KubeRead, Observed, Read, Settings, Source, World, names,
};
use efs_operator_planner::parts::file_system::record_to_carry_on;

use crate::Refusal;
use crate::adopt::handover_tags;
use crate::import::{Import, Request, import};

const ID: &str = "fs-01234567";

/// What the operator of the cluster `old` made for the object `shared`.
#[derive(Default)]
struct Made {
    access_point: bool,
    volume: bool,
    /// With a KMS key, so that its record is not that of the region alone.
    replication: bool,
}

fn owner_tags() -> Tags {
    let tags = [(names::CLUSTER_TAG, "old"), (names::STORAGE_TAG, "shared")];
    tags.map(|(key, value)| (key.into(), value.into())).into()
}

impl Made {
    fn file_system(&self) -> FileSystem {
        let mut tags = owner_tags();
        let record = format!("{} fs-2", names::digest(&["us-east-1", "", "alias/dr"]));
        tags.extend(
            self.replication
                .then(|| (names::REPLICATION_TAG.into(), record)),
        );
        FileSystem {
            id: ID.into(),
            tags,
            ..Default::default()
        }
    }

    fn import(&self, cluster: &str, name: Option<&str>) -> Result<Import, Refusal> {
        let request = Request {
            source: ID,
            name,
            objections: &|_| Vec::new(),
        };
        import(
            &World::new(self),
            &Settings::new(cluster, "eu-west-1"),
            &request,
        )
    }
}

impl Source for Made {
    fn get(&self, read: &Read) -> Option<Observed<Fact>> {
        Some(Ok(match read {
            Read::Kube(KubeRead::Storages {}) => Fact::Storages(Arc::default()),
            Read::Kube(KubeRead::Classes {}) => Fact::Classes(Arc::default()),
            Read::Kube(KubeRead::VolumesOf { storage }) => {
                let volume = (self.volume && storage == "shared").then(|| Volume {
                    name: names::persistent_volume(storage, "app", "data"),
                    storage: Some(storage.clone()),
                    claim: Some(ClaimRef {
                        namespace: "app".into(),
                        name: "data".into(),
                        uid: None,
                    }),
                    ..Default::default()
                });
                Fact::VolumesOf(Vec::from_iter(volume).into())
            }
            Read::Aws(AwsRead::FileSystem { .. }) => {
                Fact::FileSystem(Some(self.file_system()).into())
            }
            Read::Aws(AwsRead::MountTargets { .. }) => Fact::MountTargets(Arc::default()),
            Read::Aws(AwsRead::Policy { .. }) => Fact::Policy(Arc::default()),
            Read::Aws(AwsRead::Backup { .. }) => Fact::Backup(Arc::default()),
            Read::Aws(AwsRead::Lifecycle { .. }) => Fact::Lifecycle(Arc::default()),
            Read::Aws(AwsRead::Replication { .. }) => {
                let running = self.replication.then(|| Replication {
                    replica_id: "fs-2".into(),
                    region: "us-east-1".into(),
                    status: "ENABLED".into(),
                    ..Replication::default()
                });
                Fact::Replication(running.into())
            }
            Read::Aws(AwsRead::AccessPoints { .. }) => {
                let found = self.access_point.then(|| AccessPoint {
                    details: Some(Box::new(AccessPointDetails {
                        tags: owner_tags(),
                        ..Default::default()
                    })),
                    ..Default::default()
                });
                Fact::AccessPoints(Vec::from_iter(found).into())
            }
            _ => return None,
        }))
    }
}

#[test]
fn an_import_that_would_remove_what_was_made_for_its_name_is_refused() {
    assert!(Made::default().import("old", None).is_ok());
    for (made, lost) in [
        (
            Made {
                access_point: true,
                ..Made::default()
            },
            "(the access point",
        ),
        (
            Made {
                volume: true,
                ..Made::default()
            },
            "(the volume efs-shared-app-data",
        ),
        (
            Made {
                replication: true,
                ..Made::default()
            },
            "(the replication)",
        ),
    ] {
        let Refusal(why) = made.import("old", None).err().unwrap();
        assert!(why.contains(lost), "{why}");
        assert!(made.import("old", Some("other")).is_ok(), "{lost}");
    }
}

#[test]
fn adoption_carries_on_a_replication_to_the_same_region() {
    let made = Made {
        replication: true,
        ..Made::default()
    };
    let (world, settings) = (World::new(&made), Settings::new("new", "eu-west-1"));
    let mut file_system = made.file_system();
    let tags = |spec: &EfsStorageSpec| {
        handover_tags(&world, &settings, "shared", spec, &made.file_system()).unwrap()
    };
    let mut spec = made.import("new", None).unwrap().storage.spec;
    file_system.tags.extend(tags(&spec));
    let record = format!("{} fs-2", names::digest(&["us-east-1", "", ""]));
    assert_eq!(file_system.tags[names::REPLICATION_TAG], record);
    let wanted = spec.file_system.replication.as_ref();
    assert_eq!(record_to_carry_on(&world, &file_system, wanted), Ok(None));

    spec.file_system.replication.as_mut().unwrap().region = "us-west-2".into();
    assert!(!tags(&spec).contains_key(names::REPLICATION_TAG));
}
