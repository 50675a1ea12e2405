//! Decoding objects one by one, so that an odd one fails no list and no watch.

use std::borrow::Cow;
use std::collections::BTreeMap;

use efs_operator_planner::model::{Fault, FaultKind, Observed};
use jiff::Timestamp;
use kube::api::{ApiResource, ObjectMeta};
use kube::core::DynamicResourceScope;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::k8s::Object;

/// No built-in kind nests this deep, and serde_json stops at 128.
const MAX_DEPTH: usize = 32;
/// Their keys are anyone's words, and not the names of fields.
const MAPS_OF_TEXT: [&str; 4] = ["annotations", "labels", "parameters", "volumeAttributes"];
/// Go's times reach further than jiff's. These stand for those that do.
const EARLIEST: &str = "0001-01-01T00:00:00Z";
const LATEST: &str = "9999-01-01T00:00:00Z";

/// An object of any kind, as JSON. Unlike kube's `DeserializeGuard`, it also survives odd metadata
/// and any depth of nesting.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct RawObject {
    /// Only the name, the namespace and the resource version.
    #[serde(skip)]
    metadata: ObjectMeta,
    json: Box<RawValue>,
}

impl RawObject {
    pub fn new(object: &Value) -> kube::Result<Self> {
        Self::deserialize(object).map_err(kube::Error::SerdeError)
    }

    /// `namespace/name`, or just the name.
    pub fn key(&self) -> String {
        let name = self.metadata.name.as_deref().unwrap_or_default();
        match &self.metadata.namespace {
            Some(namespace) => format!("{namespace}/{name}"),
            None => name.to_owned(),
        }
    }

    pub fn decode<K: Object>(&self) -> Observed<K> {
        decode(&self.json).map_err(|error| {
            let message = format!(
                "the {} {} cannot be decoded ({error}): correct or delete it",
                K::kind(&()),
                self.key()
            );
            Fault::new(FaultKind::Unavailable, "", "", &message)
        })
    }

    pub fn to_value(&self) -> Value {
        decode(&self.json).unwrap_or_default()
    }
}

/// Decodes the JSON as it is, or else [`repaired`].
pub fn decode<T: DeserializeOwned>(json: &RawValue) -> serde_json::Result<T> {
    // By way of text, so that each kind's large decoder is compiled only once.
    serde_json::from_str(json.get()).or_else(|_| serde_json::from_str(&repaired(json).to_string()))
}

/// Less what the API server accepts and our types do not: `managedFields`, which may hold anything
/// and is never used, times that are out of range, and extreme nesting.
pub fn repaired(json: &RawValue) -> Value {
    repair("", json, 0).unwrap_or_default()
}

fn repair(key: &str, json: &RawValue, depth: usize) -> serde_json::Result<Value> {
    let text = json.get();
    match text.as_bytes().first() {
        _ if key == "managedFields" || depth > MAX_DEPTH => Ok(Value::Null),
        _ if MAPS_OF_TEXT.contains(&key) => serde_json::from_str(text),
        Some(b'{') => (serde_json::from_str::<BTreeMap<String, &RawValue>>(text)?.into_iter())
            .map(|(key, field)| repair(&key, field, depth + 1).map(|field| (key, field)))
            .collect(),
        Some(b'[') => (serde_json::from_str::<Vec<&RawValue>>(text)?.into_iter())
            .map(|item| repair(key, item, depth + 1))
            .collect(),
        _ => serde_json::from_str(text).map(|value| match value {
            Value::String(time)
                if is_time(key) && time.contains(':') && time.parse::<Timestamp>().is_err() =>
            {
                Value::from(if time.starts_with('-') {
                    EARLIEST
                } else {
                    LATEST
                })
            }
            value => value,
        }),
    }
}

fn is_time(key: &str) -> bool {
    key == "timeAdded"
        || ["Time", "Timestamp", "At"]
            .iter()
            .any(|it| key.ends_with(it))
}

impl<'de> Deserialize<'de> for RawObject {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Head {
            metadata: Identity,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Identity {
            name: Option<String>,
            namespace: Option<String>,
            resource_version: Option<String>,
        }
        let json = Box::<RawValue>::deserialize(deserializer)?;
        let Head { metadata } = serde_json::from_str(json.get()).map_err(de::Error::custom)?;
        let metadata = ObjectMeta {
            name: metadata.name,
            namespace: metadata.namespace,
            resource_version: metadata.resource_version,
            ..Default::default()
        };
        Ok(Self { metadata, json })
    }
}

impl kube::Resource for RawObject {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        resource.group.as_str().into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        resource.version.as_str().into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

#[cfg(test)]
mod tests;
