//! The writes that a plan can ask for. Each is one request, and safe to repeat.

mod aws;
mod kube;
mod words;

pub use aws::*;
pub use kube::*;
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Step {
    Aws(AwsStep),
    Kube(KubeStep),
}

impl Step {
    /// Whether a mistake could not be undone, or would cut a mount. Such a step may be taken only
    /// from a plan whose every fact was read just now, not from a cache or a watch.
    pub fn needs_fresh_facts(&self) -> bool {
        match self {
            Self::Aws(step) => step.needs_fresh_facts(),
            Self::Kube(step) => step.needs_fresh_facts(),
        }
    }

    /// Whether taking `other` would be another try at this, and so should back off with it.
    pub fn is_same_try(&self, other: &Self) -> bool {
        use KubeStep::AnnotateServiceAccount as Annotate;
        match (self, other) {
            // A round of evictions is recorded with the time.
            (
                Self::Kube(Annotate {
                    version,
                    annotations,
                    ..
                }),
                Self::Kube(Annotate {
                    version: other_version,
                    annotations: others,
                    ..
                }),
            ) => version == other_version && annotations.keys().eq(others.keys()),
            _ => self == other,
        }
    }

    /// A fixed word for Events and metrics: `CreateMountTarget`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Aws(step) => step.into(),
            Self::Kube(step) => step.into(),
        }
    }
}

impl From<AwsStep> for Step {
    fn from(step: AwsStep) -> Self {
        Self::Aws(step)
    }
}

impl From<KubeStep> for Step {
    fn from(step: KubeStep) -> Self {
        Self::Kube(step)
    }
}
