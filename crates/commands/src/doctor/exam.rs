//! What every check starts from, and the questions that several of them ask.

use super::report::Checked;
use efs_operator_planner::model::words::list;
use efs_operator_planner::model::{Settings, World, names};
use efs_operator_planner::mounts::Mount;
use efs_operator_planner::parts::cluster;

/// What every check starts from.
pub struct Exam<'a> {
    pub world: &'a World<'a>,
    pub settings: &'a Settings,
}

/// A class or a volume, as the checks of its file system see it.
pub struct User {
    /// Such as "the class shared".
    pub title: String,
    pub mount: Mount,
    /// Its pods may run on some nodes only.
    pub is_confined: bool,
    /// The one that it names. A class names none.
    pub access_point_id: Option<String>,
    /// Deleting its claim has the driver delete the volume.
    pub is_deleted_with_claim: bool,
    pub is_cross_account: bool,
}

pub fn is_absent(exam: &Exam<'_>, id: &str) -> bool {
    (exam.world.file_system(id)).is_ok_and(|found| found.is_none())
}

/// The `EfsStorage` that keeps a file system, and would undo a change made by hand.
pub fn keeper(exam: &Exam<'_>, id: &str) -> Option<String> {
    let found = exam.world.file_system(id).ok()?;
    let tags = &found.as_ref().as_ref()?.tags;
    let name = names::storage_of(tags, &exam.settings.cluster_name)?;
    let exists = exam.world.storages().ok()?.iter().any(|it| it.name == name);
    exists.then(|| name.to_owned())
}

pub fn titles<'a>(users: impl IntoIterator<Item = &'a User>) -> Option<String> {
    Some(list(users.into_iter().map(|user| &user.title))).filter(|titles| !titles.is_empty())
}

pub fn vpc_id(exam: &Exam<'_>) -> Checked<String> {
    Ok(cluster::vpc_id(exam.world, exam.settings)?)
}

/// Where EKS does not know the cluster either, that something is not found proves nothing.
pub fn require_cluster(exam: &Exam<'_>) -> Checked {
    vpc_id(exam).map(drop)
}
