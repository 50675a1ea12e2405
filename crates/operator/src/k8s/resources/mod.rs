//! Kubernetes objects to the planner's facts, and its steps to objects.

pub mod diagnosis;
pub mod driver;
mod driver_workloads;
pub mod events;
mod export;
pub mod failures;
pub mod last_applied;
pub mod manifests;
pub mod quantity;
pub mod records;
pub mod slim;
pub mod stored;
pub mod verdict;
