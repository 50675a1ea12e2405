//! Making AWS fail.

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Aws;

/// For example `Fault::throttle().on("efs:Describe*").times(5)`. Unless narrowed, it meets every
/// call until it is cleared.
#[derive(Clone, Debug)]
#[must_use]
pub struct Fault(Value);

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct FaultId(Value);

impl Fault {
    fn new(effect: &str) -> Self {
        Self(json!({"effect": effect}))
    }

    fn with(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.0[field] = value.into();
        self
    }

    pub fn throttle() -> Self {
        Self::new("throttle")
    }

    pub fn server_error() -> Self {
        Self::new("server-error")
    }

    pub fn deny() -> Self {
        Self::new("deny")
    }

    pub fn expired_credentials() -> Self {
        Self::new("expired")
    }

    pub fn error(status: u16, code: &str, message: &str) -> Self {
        Self::new("error")
            .with("status", status)
            .with("code", code)
            .with("message", message)
    }

    /// Does nothing and never answers.
    pub fn hang() -> Self {
        Self::new("hang")
    }

    /// Acts, then drops the connection.
    pub fn lose_reply() -> Self {
        Self::new("lose-reply")
    }

    /// Performs the `n`th write from now (from 1), holds its reply, and drops that key's later calls.
    pub fn crash_at_write(n: u32) -> Self {
        Self::new("crash")
            .writes()
            .with("skip", n.saturating_sub(1))
    }

    /// A service, or `service:Operation`; both may hold `*`.
    pub fn on(self, action: &str) -> Self {
        let (service, operation) = action.split_once(':').unwrap_or((action, "*"));
        self.with("service", service).with("operation", operation)
    }

    pub fn reads(self) -> Self {
        self.with("kind", "read")
    }

    pub fn writes(self) -> Self {
        self.with("kind", "write")
    }

    pub fn by(self, access_key: &str) -> Self {
        self.with("access_key", access_key)
    }

    pub fn times(self, count: u32) -> Self {
        self.with("count", count)
    }
}

impl Aws {
    pub async fn inject(&self, fault: Fault) -> Result<FaultId> {
        let mut reply: Value = self.control("fault", fault.0).await?;
        Ok(FaultId(reply["id"].take()))
    }

    /// How many calls the fault has met.
    pub async fn hits(&self, fault: &FaultId) -> Result<u64> {
        let reply: Value = self.control("faults", json!({})).await?;
        let mut faults = reply["faults"].as_array().into_iter().flatten();
        let found = faults.find(|it| it["id"] == fault.0);
        found
            .and_then(|it| it["hits"].as_u64())
            .context("the fault was cleared")
    }

    pub async fn clear_fault(&self, fault: &FaultId) -> Result<()> {
        self.order("clear-faults", json!({"id": fault.0})).await
    }

    pub async fn clear_faults(&self) -> Result<()> {
        self.order("clear-faults", json!({})).await
    }
}
