//! Kubernetes objects to the planner's facts, and its steps to objects.

mod diagnosis;
mod driver_workloads;
mod events;
mod export;
mod failures;
pub mod last_applied;
pub mod manifests;
pub mod slim;
pub mod stored;
pub mod verdict;
