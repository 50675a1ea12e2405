use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rules::{self, each, text};
use crate::unset::{is_unset, nulls_as_empty, or_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct NamespaceSelector {
    /// Labels that a namespace must have. Kubernetes gives each its name as
    /// `kubernetes.io/metadata.name`. Default: none.
    #[serde(deserialize_with = "nulls_as_empty", skip_serializing_if = "is_unset")]
    #[schemars(transform = rules::max_entries(16), transform = each(text(63)))]
    pub match_labels: BTreeMap<String, String>,
    /// Further tests of its labels, all of which must hold. Default: none.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_unset")]
    #[schemars(length(max = 16))]
    pub match_expressions: Vec<LabelRequirement>,
}

impl NamespaceSelector {
    pub fn selects(&self, labels: &BTreeMap<String, String>) -> bool {
        let mut pairs = self.match_labels.iter();
        pairs.all(|(key, value)| labels.get(key) == Some(value))
            && self.match_expressions.iter().all(|it| it.holds(labels))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(transform = rules::kubernetes::requirement)]
pub struct LabelRequirement {
    /// The label. Required.
    #[schemars(length(min = 1, max = 317))]
    pub key: String,
    /// The test: `In`, `NotIn`, `Exists` or `DoesNotExist`. Required.
    pub operator: LabelOperator,
    /// The values for `In` and `NotIn`. Default: none.
    #[serde(
        default,
        deserialize_with = "or_default",
        skip_serializing_if = "is_unset"
    )]
    #[schemars(length(max = 64), transform = each(text(63)))]
    pub values: Vec<String>,
}

impl LabelRequirement {
    fn holds(&self, labels: &BTreeMap<String, String>) -> bool {
        let value = labels.get(&self.key);
        let is_listed = value.is_some_and(|it| self.values.contains(it));
        match self.operator {
            LabelOperator::In => is_listed,
            LabelOperator::NotIn => !is_listed,
            LabelOperator::Exists => value.is_some(),
            LabelOperator::DoesNotExist => value.is_none(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum LabelOperator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn it_selects_as_kubernetes_does() {
        let test = |key, operator, values: &[&str]| json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]});
        let labels = BTreeMap::from([("team".to_owned(), "a".to_owned())]);
        for (selector, is_selected) in [
            (json!({}), true),
            (json!({"matchLabels": {"team": "a"}}), true),
            (json!({"matchLabels": {"team": "a", "tier": "x"}}), false),
            // A forgotten value must not select everyone.
            (json!({"matchLabels": {"team": null}}), false),
            (test("team", "In", &["a", "b"]), true),
            (test("tier", "In", &["a"]), false),
            (test("team", "NotIn", &["a"]), false),
            (test("tier", "NotIn", &["a"]), true),
            (test("team", "Exists", &[]), true),
            (test("team", "DoesNotExist", &[]), false),
        ] {
            let read = NamespaceSelector::deserialize(&selector).unwrap();
            assert_eq!(read.selects(&labels), is_selected, "{selector}");
        }
    }
}
