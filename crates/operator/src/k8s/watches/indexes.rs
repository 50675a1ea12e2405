//! By what volumes and claims are looked up.

use efs_operator_planner::model::facts::{Claim, Volume};
use strum::VariantArray;

use super::table::Index;
use crate::k8s::read::{driver_made_on, has_efs_driver};

#[derive(Clone, Copy, Debug, VariantArray)]
pub(super) enum VolumesBy {
    FileSystem,
    Storage,
    Class,
    DriverMadeOn,
}

impl Index<Volume> for VolumesBy {
    fn value(self, volume: &Volume) -> Option<&str> {
        match self {
            Self::FileSystem => volume.source.target(),
            Self::Storage => volume.storage.as_deref(),
            Self::Class => volume.class.as_deref().filter(|_| has_efs_driver(volume)),
            Self::DriverMadeOn => driver_made_on(volume),
        }
    }
}

#[derive(Clone, Copy, Debug, VariantArray)]
pub(super) enum ClaimsBy {
    Storage,
}

impl Index<Claim> for ClaimsBy {
    fn value(self, claim: &Claim) -> Option<&str> {
        match self {
            Self::Storage => claim.storage.as_deref(),
        }
    }
}
