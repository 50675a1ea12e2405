//! What the parts are planned from.

use efs_operator_crd::{EfsStorage, Warning};
use jiff::Timestamp;

use crate::model::{Attempt, Settings};
use crate::status::Problem;

pub struct Input<'a> {
    /// As the API server holds it now, status included.
    pub storage: &'a EfsStorage,
    /// Why its spec could not be decoded. `storage` then has an empty one.
    pub undecodable: Option<&'a str>,
    pub settings: &'a Settings,
    /// The latest outcome of [`plan_driver`](crate::plan_driver); the default until there is one.
    pub driver: &'a DriverReport,
    pub attempts: &'a [Attempt],
    pub now: Timestamp,
}

pub struct DriverInput<'a> {
    pub settings: &'a Settings,
    /// The outcome of the last complete plan; the default at first.
    pub previous: &'a DriverReport,
    pub attempts: &'a [Attempt],
    pub now: Timestamp,
}

/// How the driver stands. When this changes, every object is planned again.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DriverReport {
    /// `None` until an object with a StorageClass has been seen.
    pub controller: Option<PieceReport>,
    /// With the CSIDriver object. `None` until they have been checked.
    pub node_plugin: Option<PieceReport>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PieceReport {
    pub role_arn: Option<String>,
    pub problem: Option<Problem>,
    pub warnings: Vec<Warning>,
    /// A read failed, so what it leaves unsaid is unknown.
    pub cut_short: bool,
    /// Since when it has not worked.
    pub gap_since: Option<Timestamp>,
    /// Since when it has not worked on some node.
    pub faulty_since: Option<Timestamp>,
}
