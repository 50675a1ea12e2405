//! EFS says why a mount target has failed, but the SDK for Rust has no field for that yet.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use aws_sdk_efs::config::interceptors::AfterDeserializationInterceptorContextRef;
use aws_sdk_efs::config::{ConfigBag, Intercept, RuntimeComponents};
use aws_sdk_efs::error::BoxError;
use serde_json::Value;

use crate::aws::client::message::clause;
use crate::lock;

/// Collects each `StatusMessage` from the replies to DescribeMountTargets. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct StatusMessages(Arc<Mutex<BTreeMap<String, String>>>);

impl StatusMessages {
    pub fn of(&self, mount_target_id: &str) -> Option<String> {
        clause(lock(&self.0).get(mount_target_id)?)
    }
}

impl Intercept for StatusMessages {
    fn name(&self) -> &'static str {
        "StatusMessages"
    }

    fn read_after_deserialization(
        &self,
        context: &AfterDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let body = context.response().body().bytes().unwrap_or_default();
        let reply: Value = serde_json::from_slice(body).unwrap_or_default();
        let targets = reply["MountTargets"].as_array().into_iter().flatten();
        lock(&self.0).extend(targets.filter_map(|target| {
            let text = |field: &str| target[field].as_str().map(str::to_owned);
            text("MountTargetId").zip(text("StatusMessage"))
        }));
        Ok(())
    }
}
