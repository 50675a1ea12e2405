//! A statement that allows, and the conditions that narrow it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;

use crate::model::Settings;
use crate::model::names::CLUSTER_TAG;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Statement {
    pub sid: &'static str,
    effect: &'static str,
    pub action: BTreeSet<String>,
    resource: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    condition: BTreeMap<&'static str, BTreeMap<String, Value>>,
}

/// Joins the statements that share a name and conditions, to stay within IAM's limits on size. That
/// grants no more, as each action applies only to its own kind of resource.
pub fn merged(statements: Vec<Statement>) -> Vec<Statement> {
    let mut merged: Vec<Statement> = Vec::new();
    for next in statements {
        let is_alike = |it: &&mut Statement| it.sid == next.sid && it.condition == next.condition;
        match merged.iter_mut().find(is_alike) {
            Some(alike) => {
                alike.action.extend(next.action);
                alike.resource.extend(next.resource);
            }
            None => merged.push(next),
        }
    }
    merged
}

pub fn read_named(service: &str, operations: &[&str], resources: &[&str]) -> Statement {
    allow("ReadClusterAndRole", service, operations, resources)
}

pub fn allow(
    sid: &'static str,
    service: &str,
    operations: &[&str],
    resources: &[&str],
) -> Statement {
    let statement = Statement {
        sid,
        effect: "Allow",
        action: BTreeSet::new(),
        resource: resources.iter().map(ToString::to_string).collect(),
        condition: BTreeMap::new(),
    };
    statement.and(service, operations)
}

impl Statement {
    pub fn and(mut self, service: &str, operations: &[&str]) -> Self {
        let actions = operations.iter().map(|name| format!("{service}:{name}"));
        self.action.extend(actions);
        self
    }

    pub fn when(mut self, test: &'static str, key: &str, value: impl Into<Value>) -> Self {
        let tests = self.condition.entry(test).or_default();
        tests.insert(key.to_owned(), value.into());
        self
    }

    /// Only on what carries the cluster's tag.
    pub(super) fn on_ours(self, settings: &Settings) -> Self {
        let key = format!("aws:ResourceTag/{CLUSTER_TAG}");
        self.when("StringEquals", &key, settings.cluster_name.as_str())
    }

    /// Only in a request that sets the cluster's tag.
    pub(super) fn tagging_as_ours(self, settings: &Settings) -> Self {
        let key = format!("aws:RequestTag/{CLUSTER_TAG}");
        self.when("StringEquals", &key, settings.cluster_name.as_str())
    }

    /// Keeps a resource from being handed to another cluster. Requests without tags pass.
    pub fn keeping_its_owner(self) -> Self {
        self.when(
            "ForAllValues:StringNotEqualsIgnoreCase",
            "aws:TagKeys",
            CLUSTER_TAG,
        )
    }

    pub(super) fn in_region(self, settings: &Settings) -> Self {
        self.when(
            "StringEquals",
            "aws:RequestedRegion",
            settings.region.as_str(),
        )
    }
}
