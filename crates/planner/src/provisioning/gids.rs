//! Giving each claim a GID that no access point of its file system has.

use std::collections::{BTreeMap, BTreeSet};

use efs_operator_crd::GidRange;
use jiff::{SignedDuration, Timestamp};

use crate::model::facts::AccessPoint;
use crate::model::{AwsStep, KubeStep, Plan, Step, names, timing};

/// The GIDs that were given out lately, which a list of access points may not show yet.
///
/// Whoever plans a claim must hold this from before the plan until [`Ledger::note`] has seen it. It
/// may be lost, if the next list is read [`timing::BEFORE_DELETING`] later.
#[derive(Debug, Default)]
pub struct Ledger {
    by_token: BTreeMap<String, Entry>,
}

#[derive(Debug)]
struct Entry {
    file_system_id: String,
    gid: u32,
    at: Timestamp,
}

impl Ledger {
    /// No older list may be planned from, as entries are kept for only twice as long.
    pub const OLDEST_LIST: SignedDuration = SignedDuration::from_mins(30);

    /// Reserves the GID that a claim's plan is about to use, or frees one that it never will.
    pub fn note<Outcome>(&mut self, plan: &Plan<Outcome>, now: Timestamp) {
        for step in plan.due() {
            match step {
                Step::Aws(AwsStep::ProvisionAccessPoint {
                    file_system_id,
                    token,
                    directory,
                    ..
                }) => {
                    self.by_token.retain(|_, it| it.is_recent(now));
                    let entry = Entry {
                        file_system_id: file_system_id.clone(),
                        gid: directory.gid,
                        at: now,
                    };
                    self.by_token.insert(token.clone(), entry);
                }
                Step::Kube(KubeStep::ReleaseClaim {
                    version,
                    file_system_id,
                    is_abandoned: true,
                    ..
                }) => self.free(&names::claim_token(&version.uid, file_system_id)),
                _ => {}
            }
        }
    }

    /// For when the access point with this token is gone.
    pub fn free(&mut self, token: &str) {
        self.by_token.remove(token);
    }

    /// The claim's GID from an earlier try, or else the first that is free, going down from a point
    /// in the range's upper half. The driver goes up from the bottom, and another cluster starts
    /// elsewhere, so they stay apart even while none has seen the others' newest.
    pub(super) fn choose(
        &self,
        (cluster, file_system_id, token): (&str, &str, &str),
        GidRange { start, end }: GidRange,
        listed: &[AccessPoint],
        now: Timestamp,
    ) -> Option<u32> {
        let others = (self.by_token.iter())
            .filter(|(other, it)| it.file_system_id == file_system_id && *other != token)
            .filter(|(_, it)| it.is_recent(now))
            .map(|(_, it)| it.gid);
        let taken = BTreeSet::from_iter(listed.iter().filter_map(|it| it.gid).chain(others));
        let end = end.min(u32::MAX - 1);
        let hash = u32::from_str_radix(&names::digest(&[cluster])[..8], 16).unwrap_or_default();
        let first = end - hash % (end.saturating_sub(start) / 2 + 1);
        let earlier = self.by_token.get(token).map(|it| it.gid);
        let earlier = earlier.filter(|gid| (start..=end).contains(gid));
        let mut candidates = (earlier.into_iter())
            .chain((start..=first).rev())
            .chain(first + 1..=end);
        candidates.find(|gid| !taken.contains(gid))
    }
}

impl Entry {
    fn is_recent(&self, now: Timestamp) -> bool {
        now < timing::after(self.at, 2 * Ledger::OLDEST_LIST)
    }
}
