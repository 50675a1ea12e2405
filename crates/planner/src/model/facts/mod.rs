//! What is known of AWS and Kubernetes, cut down to what the planner needs.

mod aws;
mod diagnosis;
mod driver;
mod kube;

use std::collections::BTreeMap;

pub use aws::*;
pub use diagnosis::*;
pub use driver::*;
pub use kube::*;

/// Tags, labels, annotations or parameters.
pub type Tags = BTreeMap<String, String>;
