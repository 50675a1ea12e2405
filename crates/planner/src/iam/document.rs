//! IAM policy documents, compared by meaning, since AWS returns them rewritten.

use std::collections::{BTreeMap, BTreeSet};

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};

use super::Arn;

/// One statement with its spelling taken out: each element's path, and its set of values.
pub type Meaning = BTreeMap<Vec<String>, BTreeSet<String>>;

pub fn document(statements: Vec<Value>) -> String {
    json!({"Version": "2012-10-17", "Statement": statements}).to_string()
}

/// The statements of a document, which may be percent-encoded. `None` if it is not a policy.
pub fn statements(text: &str) -> Option<Vec<Value>> {
    let mut document: Map<String, Value> = serde_json::from_str(text)
        .ok()
        .or_else(|| serde_json::from_str(&percent_decode_str(text).decode_utf8().ok()?).ok())?;
    match document.remove("Statement")? {
        Value::Array(statements) => Some(statements),
        statement => Some(vec![statement]),
    }
}

/// Whether `text` grants and denies just what `wanted` does. A statement that names no resource
/// means `own_arn`.
pub fn says(text: &str, wanted: &[Value], own_arn: Option<&str>) -> bool {
    let set = |statements: &[Value]| BTreeSet::from_iter(meanings(statements, own_arn));
    statements(text).is_some_and(|actual| actual == wanted || set(&actual) == set(wanted))
}

pub fn meanings(statements: &[Value], own_arn: Option<&str>) -> Vec<Meaning> {
    statements.iter().map(|it| meaning(it, own_arn)).collect()
}

pub fn meaning(statement: &Value, own_arn: Option<&str>) -> Meaning {
    let mut meaning = Meaning::new();
    flatten(Vec::new(), statement, &mut meaning);
    meaning.remove(&path(&["sid"]));
    if let Some(arn) = own_arn
        && !meaning.contains_key(&path(&["notresource"]))
    {
        meaning
            .entry(path(&["resource"]))
            .or_insert_with(|| BTreeSet::from([arn.to_owned()]));
    }
    meaning
}

/// The values of an element such as `["principal", "aws"]`. Keys and actions are in lower case.
pub fn values<'a>(
    meaning: &'a Meaning,
    element: &[&str],
) -> impl Iterator<Item = &'a str> + use<'a> {
    meaning
        .get(&path(element))
        .into_iter()
        .flatten()
        .map(String::as_str)
}

/// IAM's wildcards: `*` for any run of characters and `?` for one.
pub fn matches(pattern: &str, text: &str) -> bool {
    wildmatch::WildMatch::new(pattern).matches(text)
}

fn path(keys: &[&str]) -> Vec<String> {
    keys.iter().map(|key| (*key).to_owned()).collect()
}

fn flatten(mut path: Vec<String>, value: &Value, meaning: &mut Meaning) {
    let text = match value {
        Value::Object(fields) => {
            return fields.iter().for_each(|(key, value)| {
                flatten(
                    [path.as_slice(), &[key.to_lowercase()]].concat(),
                    value,
                    meaning,
                )
            });
        }
        Value::Array(items) => {
            return items
                .iter()
                .for_each(|item| flatten(path.clone(), item, meaning));
        }
        Value::Null => return,
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let text = match path.first().map(String::as_str) {
        Some("action" | "notaction") => text.to_lowercase(),
        Some("principal" | "notprincipal") => {
            if path.len() == 1 {
                path.push("aws".to_owned());
            }
            // AWS turns a bare account id into that account's root.
            match Arn::parse_iam(&text) {
                Some(arn) if arn.resource == "root" => arn.account.to_owned(),
                _ => text,
            }
        }
        _ => text,
    };
    meaning.entry(path).or_default().insert(text);
}
