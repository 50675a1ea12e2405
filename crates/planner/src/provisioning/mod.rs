//! The operator as Kubernetes' external provisioner, for classes with `provisioner: Operator`.
//!
//! One plan is for one claim, or for one released volume, so no tenant can hold up another.

mod claim;
mod gids;
mod memory;
pub mod order;
mod reclaim;
#[cfg(test)]
mod tests;

pub use claim::{ClaimInput, may_need_work, plan_claim};
pub use gids::Ledger;
pub use memory::Memory;
pub use reclaim::{is_reclaimable, plan_reclaim, token_of};

use crate::model::World;
use crate::model::facts::StorageSummary;
use crate::parts::part::Part;
use crate::status::{Problem, Reason, Urgency};

/// Why a claim stays Pending, or a volume stays.
#[derive(Clone, Debug, PartialEq)]
pub struct Trouble {
    /// From a fixed set.
    pub cause: &'static str,
    /// With the cure.
    pub message: String,
}

/// What a person should hear of. Being throttled is only a burst of claims taking its turn.
fn trouble_of(part: &Part<'_>) -> Option<Trouble> {
    let mut problems = part.problems.iter();
    let problem =
        problems.find(|it| it.urgency >= Urgency::Retrying && it.reason != Reason::Throttled)?;
    Some(Trouble {
        cause: problem.reason.into(),
        message: problem.message.clone(),
    })
}

/// Stops a plan if every object on the file system says to change nothing. Its class may be gone.
fn respect_observers(world: &World<'_>, file_system_id: &str) -> Result<(), Problem> {
    let storages = world.storages()?;
    let on_it = (storages.iter()).filter(|it| it.file_system_id.as_deref() == Some(file_system_id));
    (on_it.min_by_key(|it| it.observe_only)).map_or(Ok(()), respect_observe_only)
}

fn respect_observe_only(storage: &StorageSummary) -> Result<(), Problem> {
    if !storage.observe_only {
        return Ok(());
    }
    let message = format!(
        "The EfsStorage {} has observeOnly set, so the operator changes nothing. Unset it to go on.",
        storage.name
    );
    Err(Problem::stalled(Reason::ObserveOnly, message))
}
