//! What every check starts from, and the questions that several of them ask.

use std::cell::Cell;

use jiff::{SignedDuration, Timestamp};

use super::report::Checked;
use crate::model::facts::Node;
use crate::model::words::list;
use crate::model::{Observed, Settings, World, names, timing};
use crate::mounts::Mount;
use crate::parts::cluster;

/// What every check starts from.
#[derive(Clone)]
pub struct Exam<'a> {
    pub world: &'a World<'a>,
    pub settings: &'a Settings,
    pub examiner: Examiner,
    /// If set, the other nodes are passed over.
    pub node: Option<&'a str>,
    now: Timestamp,
    expires: Cell<Option<Timestamp>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Examiner {
    Person,
    /// In IAM it may read only what it manages.
    Operator,
}

impl<'a> Exam<'a> {
    pub fn new(
        world: &'a World<'a>,
        settings: &'a Settings,
        examiner: Examiner,
        now: Timestamp,
    ) -> Self {
        Self {
            world,
            settings,
            examiner,
            node: None,
            now,
            expires: Cell::default(),
        }
    }

    pub fn is_within(&self, period: SignedDuration, since: Timestamp) -> bool {
        let end = timing::after(since, period);
        if self.now < end {
            self.expires
                .update(|it| Some(it.map_or(end, |it| it.min(end))));
        }
        self.now < end
    }

    /// When an answer of [`Self::is_within`] will first change.
    pub(crate) fn expires(&self) -> Option<Timestamp> {
        self.expires.get()
    }

    pub(super) fn covers(&self, node: &Node) -> bool {
        self.node.is_none_or(|name| name == node.name)
    }

    pub(super) fn nodes(&self, keep: impl Fn(&Node) -> bool) -> Observed<Vec<Node>> {
        let all = self.world.nodes()?;
        Ok((all.iter().filter(|it| self.covers(it) && keep(it)).cloned()).collect())
    }

    /// Whether a node has been Ready for long enough to have started its DaemonSets' pods.
    pub(super) fn is_up(&self, node: &Node) -> bool {
        (node.ready_since).is_some_and(|since| !self.is_within(timing::DRIVER_GAP, since))
    }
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
