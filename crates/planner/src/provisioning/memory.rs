//! What is remembered of one claim between its plans. Losing it costs only time.

use jiff::Timestamp;

use crate::model::{AwsRead, AwsStep, Fact, Step};

#[derive(Clone, Debug)]
pub struct Memory {
    /// The last token that EFS answered, with its access point. Finding that otherwise takes a list.
    made: Option<(String, String)>,
    /// No request for an access point has been sent since, by this process or one before it.
    pub quiet_since: Timestamp,
}

impl Memory {
    pub fn new(now: Timestamp) -> Self {
        Self {
            made: None,
            quiet_since: now,
        }
    }

    /// Notes a step that was tried, with the facts that its reply proved.
    pub fn note(&mut self, step: &Step, proven: &[(AwsRead, Fact)], now: Timestamp) {
        if let Step::Aws(AwsStep::ProvisionAccessPoint { token, .. }) = step {
            self.quiet_since = now;
            self.made = proven.iter().find_map(|(read, _)| match read {
                AwsRead::AccessPoint { id } => Some((token.clone(), id.clone())),
                _ => None,
            });
        }
    }

    pub fn last_access_point(&self) -> Option<&str> {
        self.made.as_ref().map(|(_, id)| id.as_str())
    }

    pub(super) fn access_point(&self, token: &str) -> Option<&str> {
        let (_, id) = self
            .made
            .as_ref()
            .filter(|(made_with, _)| made_with == token)?;
        Some(id)
    }
}
