//! Who called what, and what they may call.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Aws;

#[derive(Clone, Debug, Deserialize)]
pub struct Call {
    /// Seconds since the Unix epoch.
    pub time: f64,
    pub access_key: String,
    pub service: String,
    pub operation: String,
    pub params: Value,
    pub write: bool,
    /// `ok`, AWS's error code, or `hang`.
    pub outcome: String,
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            service,
            operation,
            params,
            outcome,
            ..
        } = self;
        write!(f, "{service}:{operation} {params} -> {outcome}")
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct CallLog {
    pub calls: Vec<Call>,
    /// The `since` that gives only later calls.
    pub next: u64,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Permissions {
    pub used: Vec<Grant>,
    pub unused: Vec<Grant>,
    /// Each has `action` and `resource`.
    pub denied: Vec<BTreeMap<String, String>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct Grant {
    pub sid: Option<String>,
    pub action: String,
}

impl Aws {
    pub async fn calls_since(&self, since: u64) -> Result<CallLog> {
        self.control("calls", json!({"since": since})).await
    }

    /// From now on this key may do only what the policies allow. Other keys are administrators.
    pub async fn restrict(&self, access_key: &str, policies: &[Value]) -> Result<()> {
        self.order(
            "identity",
            json!({"access_key": access_key, "policies": policies}),
        )
        .await
    }

    pub async fn permissions(&self, access_key: &str) -> Result<Permissions> {
        self.control("permissions", json!({"access_key": access_key}))
            .await
    }
}
