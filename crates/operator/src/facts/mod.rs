//! Where the planner's facts come from, and how fresh each must be.

mod cache;
pub mod fetch;
mod freshness;
mod live;
mod view;

pub use cache::{AwsFacts, Cache};
pub use freshness::Freshness;
pub use live::Live;
pub use view::View;
