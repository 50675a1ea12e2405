//! The API server's verdict on a new object, for when there is no API server or no CRD to ask.

mod cel;
mod keywords;

use std::fmt;
use std::sync::LazyLock;

use k8s_openapi::Resource;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use keywords::{Complaint, Keywords, member};
use serde_json::{Value, json};

use crate::rules::kubernetes::subdomain;
use crate::{EfsStorage, definition};

/// One reason why the API server would refuse an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// Such as `spec.storageClasses[0].basePath` or `spec.tags[team]`; empty for the whole object.
    pub path: String,
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.as_str() {
            "" => f.write_str(&self.message),
            path => write!(f, "{path}: {}", self.message),
        }
    }
}

/// Judges a manifest as a strict create does. Frozen fields need the stored object, so they pass.
pub fn validate(object: &Value) -> Vec<Problem> {
    let mut object = object.clone();
    drop_nulls(&mut object);
    let complaints = SCHEMA.check(&object);
    let mut broken = Vec::new();
    check_rules(&SCHEMA.schema, &object, "", &complaints, &mut broken);
    // A rule's advice is better than a bare limit.
    let complaints =
        (complaints.into_iter()).filter(|it| broken.iter().all(|rule| rule.path != it.path));
    let complaints: Vec<_> = complaints
        .map(|Complaint { path, message, .. }| Problem { path, message })
        .collect();
    [complaints, broken].concat()
}

/// To Kubernetes, a field that is null is unset.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// The CRD's schema, with what the API server checks on every kind of object.
static SCHEMA: LazyLock<Keywords> = LazyLock::new(|| {
    let mut schema = definition::schema();
    let properties = &mut schema["properties"];
    let mut name = schemars::json_schema!({"type": "string"});
    subdomain(&mut name);
    let mut metadata = definition::structural_schema::<ObjectMeta>();
    metadata["required"] = json!(["name"]);
    metadata["properties"]["name"] = name.to_value();
    metadata["properties"]["name"]["maxLength"] =
        properties["metadata"]["properties"]["name"]["maxLength"].take();
    properties["metadata"] = metadata;
    properties["apiVersion"] = json!({"enum": [EfsStorage::API_VERSION]});
    properties["kind"] = json!({"enum": [EfsStorage::KIND]});
    // A create discards it.
    properties["status"] = json!({});
    schema["required"] = json!(["apiVersion", "kind", "metadata"]);
    Keywords::new(schema)
});

/// What JSON Schema lacks: the CEL rules, and the keys of lists.
fn check_rules(
    schema: &Value,
    value: &Value,
    path: &str,
    complaints: &[Complaint],
    broken: &mut Vec<Problem>,
) {
    let mut stops = complaints.iter().filter(|it| it.stops_rules);
    if !schema.is_object() || stops.clone().any(|it| it.path == path) {
        return;
    }
    for (name, field) in value.as_object().into_iter().flatten() {
        let (schema, path) = member(schema, path, name);
        check_rules(schema, field, &path, complaints, broken);
    }
    let items = value.as_array().map_or(&[][..], Vec::as_slice);
    for (index, item) in items.iter().enumerate() {
        let path = format!("{path}[{index}]");
        check_rules(&schema["items"], item, &path, complaints, broken);
        if let Some(key) = schema["x-kubernetes-list-map-keys"][0].as_str()
            && let Some(id) = item.get(key)
            && items[..index].iter().any(|it| it.get(key) == Some(id))
        {
            let message =
                format!("the {key} {id} is in this list twice: keep one entry for each {key}");
            broken.push(Problem { path, message });
        }
    }
    if !stops.any(|it| it.path.starts_with(path)) {
        let at = |message| Problem {
            path: path.to_owned(),
            message,
        };
        broken.extend(cel::broken_rules(schema, value).into_iter().map(at));
    }
}
