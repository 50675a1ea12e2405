//! Reads absent, null and empty alike, and writes none of them.
//!
//! Server-side apply stores the nulls that people write, such as a bare `spec:`.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

pub(crate) fn is_unset<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

pub(crate) fn or_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// A map of strings, less the keys whose value is null.
pub(crate) fn set_entries<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<BTreeMap<String, String>, D::Error> {
    let entries: BTreeMap<String, Option<String>> = or_default(deserializer)?;
    Ok(entries
        .into_iter()
        .filter_map(|(key, value)| Some((key, value?)))
        .collect())
}

/// A map of strings, for where leaving a key out would widen what is meant.
pub(crate) fn nulls_as_empty<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<BTreeMap<String, String>, D::Error> {
    let entries: BTreeMap<String, Option<String>> = or_default(deserializer)?;
    Ok(entries
        .into_iter()
        .map(|(key, value)| (key, value.unwrap_or_default()))
        .collect())
}

/// A list of free-form objects, each less its null fields.
pub(crate) fn set_fields<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<Value>, D::Error> {
    let objects: Vec<Map<String, Value>> = or_default(deserializer)?;
    Ok(objects
        .into_iter()
        .map(|mut object| {
            object.retain(|_, value| !value.is_null());
            Value::Object(object)
        })
        .collect())
}
