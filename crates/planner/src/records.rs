//! The `EfsDirectory` of each provisioned volume: when to write it, and how it leads back to the files.

use efs_operator_crd::{DirectoryClaim, DirectorySpec, Owner, Provisioner, ReclaimPolicy};

use crate::model::facts::{AccessPoint, Directory, DriverVolume, Record, StorageSummary, Volume};
use crate::model::{AwsStep, Settings, names};
use crate::parts::classes::paths::levels;
use crate::parts::tags;

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Create {
        storage: String,
        file_system_id: String,
        access_point_id: String,
    },
    Bind(DirectoryClaim),
    Release,
    /// To the object of this name.
    HandOver(String),
}

/// What must be written, given the volume and the record that have one name.
pub fn review(
    volume: Option<&Volume>,
    record: Option<&Record>,
    storages: &[StorageSummary],
) -> Option<Change> {
    let Some(record) = record else {
        return creation(volume?, storages);
    };
    let keeper = storages.iter().find(|it| *it.name == *record.storage);
    if let Some(heir) = keeper.is_none().then(|| heir(record, storages)).flatten() {
        return Some(Change::HandOver(heir.name.clone()));
    }
    let change = match volume.filter(|it| !it.released) {
        None => (!record.released).then_some(Change::Release),
        Some(volume) => {
            let is_current = !record.released && volume.is_for(&record.namespace, &record.claim);
            let claim = claim_of(volume).filter(|_| volume.bound && !is_current);
            claim.map(Change::Bind)
        }
    };
    change.filter(|_| keeper.is_none_or(|it| !it.observe_only))
}

/// Who keeps a record whose object has gone, as after a rename. A borrower has a claim only to its
/// own classes' directories.
fn heir<'a>(record: &Record, storages: &'a [StorageSummary]) -> Option<&'a StorageSummary> {
    let mut on_it = (storages.iter().filter(|it| !it.deleting))
        .filter(|it| it.file_system_id.as_deref() == Some(&record.file_system_id));
    let has_class = |it: &&StorageSummary| it.classes.iter().any(|it| **it == *record.class);
    let heir = (on_it.clone().find(has_class)).or(on_it.find(|it| it.is_owner));
    heir.filter(|it| !it.observe_only)
}

fn creation(volume: &Volume, storages: &[StorageSummary]) -> Option<Change> {
    let (file_system_id, _) = volume.source.target().zip(volume.provisioner)?;
    let access_point_id = volume.source.access_point_id();
    let access_point_id = access_point_id.filter(|id| names::is_id("fsap-", id))?;
    let mut on_it =
        (storages.iter()).filter(|it| it.file_system_id.as_deref() == Some(file_system_id));
    let has_class =
        |it: &&StorageSummary| volume.class.iter().any(|class| it.classes.contains(class));
    // The operator provisions only for our classes, so those volumes are ours after their class has gone.
    let storage =
        (on_it.clone().find(has_class)).or(on_it.next().filter(|_| volume.is_operators()))?;
    (volume.claim.is_some() && !storage.observe_only && !storage.deleting).then(|| Change::Create {
        storage: storage.name.clone(),
        file_system_id: file_system_id.to_owned(),
        access_point_id: access_point_id.to_owned(),
    })
}

pub fn claim_of(volume: &Volume) -> Option<DirectoryClaim> {
    let claim = volume.claim.as_ref()?;
    Some(DirectoryClaim {
        namespace: claim.namespace.clone(),
        name: claim.name.clone(),
    })
}

pub fn reclaim_policy_of(volume: &Volume) -> ReclaimPolicy {
    match volume.retained {
        true => ReclaimPolicy::Retain,
        false => ReclaimPolicy::Delete,
    }
}

/// `None` if the access point forces no owner, as no provisioner's does.
pub fn describe(storage: &str, whole: &DriverVolume, found: &AccessPoint) -> Option<DirectorySpec> {
    let volume = &whole.volume;
    Some(DirectorySpec {
        storage: storage.to_owned(),
        file_system_id: volume.source.target()?.to_owned(),
        path: format!("/{}", levels(&found.path, "").join("/")),
        owner: Owner {
            uid: found.uid?,
            gid: found.gid?,
        },
        permissions: found.permissions.as_deref()?.to_owned(),
        claim: claim_of(volume)?,
        storage_class: volume.class.clone().unwrap_or_default(),
        provisioner: volume.provisioner.unwrap_or(Provisioner::Operator),
        reclaim_policy: reclaim_policy_of(volume),
        capacity: whole.terms.bytes.to_string(),
        access_modes: whole.terms.access_modes.clone(),
        mount_options: volume.mount_options.clone(),
    })
}

/// Gives a recorded directory an access point that its volume's provisioner may later delete.
pub fn access_point(
    settings: &Settings,
    storage: &StorageSummary,
    volume: &str,
    spec: &DirectorySpec,
) -> AwsStep {
    let (id, claim) = (&spec.file_system_id, &spec.claim);
    let (token, tags) = match spec.provisioner {
        Provisioner::Operator => (
            names::claim_token(
                volume.trim_start_matches(&names::provisioned_volume("")),
                id,
            ),
            tags::for_claim(settings, storage, &claim.namespace, &claim.name),
        ),
        Provisioner::Driver => (
            names::restored_token(volume, id),
            [(names::DRIVER_TAG.to_owned(), "true".to_owned())].into(),
        ),
    };
    AwsStep::ProvisionAccessPoint {
        file_system_id: id.clone(),
        token,
        directory: Directory {
            path: spec.path.clone(),
            uid: spec.owner.uid,
            gid: spec.owner.gid,
            secondary_gids: Default::default(),
            permissions: spec.permissions.clone(),
        },
        tags,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::facts::{ClaimRef, VolumeSource};

    struct Scene(Option<Volume>, Option<Record>, StorageSummary);

    impl Scene {
        fn volume(&mut self) -> &mut Volume {
            self.0.as_mut().unwrap()
        }
    }

    #[test]
    #[rustfmt::skip]
    fn a_record_follows_its_volume_and_outlasts_it() {
        type Edit = fn(&mut Scene);
        let cases: [(&str, Edit, &str); 19] = [
            ("at rest", |_| {}, "None"),
            ("new", |it| it.1 = None, "Some(Create"),
            ("made by hand", |it| (it.1, it.volume().provisioner) = (None, None), "None"),
            ("of another's class", |it| (it.1, it.volume().class) = (None, None), "None"),
            ("the operator's, and its class gone", |it| { it.1 = None; it.2.classes.clear(); it.volume().provisioner = Some(Provisioner::Operator) }, "Some(Create"),
            ("on another file system", |it| (it.1, it.2.file_system_id) = (None, None), "None"),
            ("new, yet observed", |it| (it.1, it.2.observe_only) = (None, true), "None"),
            ("new, yet being deleted", |it| (it.1, it.2.deleting) = (None, true), "None"),
            ("released", |it| it.volume().released = true, "Some(Release"),
            ("gone", |it| it.0 = None, "Some(Release"),
            ("gone, yet observed", |it| (it.0, it.2.observe_only) = (None, true), "None"),
            ("long gone", |it| (it.0, it.1.as_mut().unwrap().released) = (None, true), "None"),
            ("restored", |it| it.1.as_mut().unwrap().released = true, "Some(Bind"),
            ("given to another claim", |it| it.1.as_mut().unwrap().claim = "old".into(), "Some(Bind"),
            ("renamed", |it| it.2.name = "new".into(), "Some(HandOver(\"new"),
            ("renamed, yet observed", |it| (it.2.name, it.2.observe_only) = ("new".into(), true), "None"),
            ("left to the owner", |it| (it.2.name, it.2.classes, it.2.is_owner) = ("new".into(), vec![], true), "Some(HandOver"),
            ("left beside a borrower", |it| (it.2.name, it.2.classes) = ("new".into(), vec![]), "None"),
            ("its class is now elsewhere", |it| (it.2.name, it.2.file_system_id) = ("new".into(), Some("fs-2".into())), "None"),
        ];
        for (name, edit, expected) in cases {
            let volume = Volume {
                class: Some("shared".into()),
                source: VolumeSource::from_handle("fs-1::fsap-0123abcd", &[]),
                provisioner: Some(Provisioner::Driver),
                claim: Some(ClaimRef { namespace: "a".into(), name: "data".into(), uid: None }),
                bound: true,
                ..Volume::default()
            };
            let record = Record { storage: "shared".into(), file_system_id: "fs-1".into(), class: "shared".into(), namespace: "a".into(), claim: "data".into(), released: false };
            let storage = StorageSummary { name: "shared".into(), classes: vec!["shared".into()], file_system_id: Some("fs-1".into()), ..Default::default() };
            let mut scene = Scene(Some(volume), Some(record), storage);
            edit(&mut scene);
            let change = format!("{:?}", review(scene.0.as_ref(), scene.1.as_ref(), &[scene.2]));
            assert!(change.starts_with(expected), "{name}: {change}");
        }
    }
}
