//! What every end-to-end test needs: `use crate::support::*;`. Each helper panics on failure.

mod activity;
mod by_hand;
mod commands;
mod objects;
mod report;
mod state;
mod storage;
mod values;
mod world;

pub use efs_operator_crd::{EfsStorageStatus, Warning};
pub use efs_operator_sandbox::aws::{Fault, NewCluster, NewSubnet};
pub use efs_operator_sandbox::claims::Mount;
pub use efs_operator_sandbox::driver::{CONTROLLER_PODS, Driver, Piece};
pub use efs_operator_sandbox::nodes::Compute;
pub use efs_operator_sandbox::operator::{Operator, RequestKind};
pub use efs_operator_sandbox::{Installed, project_path};
pub use k8s_openapi::api::core::v1::{
    PersistentVolume, PersistentVolumeClaim, Pod, ServiceAccount,
};
pub use k8s_openapi::api::storage::v1::StorageClass;
pub use kube::ResourceExt;
pub use serde_json::{Value, json};

pub use self::activity::{Activity, Mark};
pub use self::by_hand::merge_patch;
pub use self::commands::{Outcome, run};
pub use self::state::{Aliases, State};
pub use self::values::*;
pub use self::world::{BINARY, Setup, World};
