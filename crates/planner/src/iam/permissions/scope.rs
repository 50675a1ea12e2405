//! Whose resources a policy is about.

use super::statement::{Statement, allow};
use crate::model::Settings;
use crate::model::facts::Account;

pub struct Scope<'a> {
    pub settings: &'a Settings,
    pub account: &'a Account,
}

impl Scope<'_> {
    pub fn create_ours(&self, service: &str, operations: &[&str], resources: &[&str]) -> Statement {
        allow("CreateOurs", service, operations, resources).tagging_as_ours(self.settings)
    }

    pub fn change_ours(&self, service: &str, operations: &[&str], resources: &[&str]) -> Statement {
        allow("ChangeOurs", service, operations, resources)
            .on_ours(self.settings)
            .keeping_its_owner()
    }

    pub fn arn(&self, service: &str, resource: &str) -> String {
        let Account { id, partition } = self.account;
        let region = if service == "iam" {
            ""
        } else {
            &self.settings.region
        };
        format!("arn:{partition}:{service}:{region}:{id}:{resource}")
    }
}
