//! The CustomResourceDefinitions, generated from the types and their rules.

use k8s_openapi::Resource;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use crate::{EfsDirectory, EfsStorage, rules};

/// The name becomes a label's value.
const MAX_NAME_LENGTH: usize = 63;

pub fn crd() -> CustomResourceDefinition {
    let ready = r#".status.conditions[?(@.type=="Ready")]"#;
    let wide = |name, type_, path: &str| json!({"name": name, "type": type_, "jsonPath": path, "priority": 1});
    let version = json!({
        "subresources": {"status": {}},
        "additionalPrinterColumns": [
            column("Ready", "string", &format!("{ready}.status")),
            column("Status", "string", &format!("{ready}.reason")),
            column("FileSystem", "string", ".status.fileSystemId"),
            column("Zones", "string", ".status.zones"),
            column("Age", "date", ".metadata.creationTimestamp"),
            wide("DeletionPolicy", "string", ".status.deletionPolicy"),
            wide("Borrowed", "boolean", ".status.borrowed"),
            wide("Warnings", "integer", ".status.warningCount"),
        ],
        "schema": {"openAPIV3Schema": schema()},
    });
    definition::<EfsStorage>("efs", version)
}

pub fn directory_crd() -> CustomResourceDefinition {
    let version = json!({
        "additionalPrinterColumns": [
            column("Namespace", "string", ".spec.claim.namespace"),
            column("Claim", "string", ".spec.claim.name"),
            column("Path", "string", ".spec.path"),
            column("State", "string", ".status.state"),
            column("Age", "date", ".metadata.creationTimestamp"),
        ],
        "selectableFields": [{"jsonPath": ".spec.fileSystemId"}, {"jsonPath": ".spec.claim.namespace"}],
        "schema": {"openAPIV3Schema": structural_schema::<EfsDirectory>()},
    });
    definition::<EfsDirectory>("efsdir", version)
}

fn column(name: &str, type_: &str, path: &str) -> Value {
    json!({"name": name, "type": type_, "jsonPath": path})
}

fn definition<K: Resource>(short_name: &str, mut version: Value) -> CustomResourceDefinition {
    let (plural, group) = (K::URL_PATH_SEGMENT, K::GROUP);
    version["name"] = json!(K::VERSION);
    (version["served"], version["storage"]) = (json!(true), json!(true));
    serde_json::from_value(json!({
        "metadata": {
            "name": format!("{plural}.{group}"),
            // Removing the CRD deletes every object, so no GitOps tool may do it unasked.
            "annotations": {
                "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
                "kustomize.toolkit.fluxcd.io/prune": "disabled",
            },
        },
        "spec": {
            "group": group,
            "scope": "Cluster",
            "names": {
                "kind": K::KIND,
                "plural": plural,
                "singular": K::KIND.to_lowercase(),
                "shortNames": [short_name],
            },
            "versions": [version],
        },
    }))
    .expect("the generated schema is a valid part of a CRD")
}

/// A CRD as one YAML document.
pub fn crd_yaml(crd: &CustomResourceDefinition) -> String {
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    serde_saphyr::to_string_with_options(crd, options).expect("a CRD is plain data")
}

pub(crate) fn schema() -> Value {
    let mut schema = structural_schema::<EfsStorage>();
    schema["properties"]["metadata"] = json!({
        "type": "object",
        "properties": {"name": {"type": "string", "maxLength": MAX_NAME_LENGTH}},
    });
    // A null would escape the default, and an object without a status looks healthy.
    // The API server would drop a `nullable: false`, which Argo CD then takes for drift.
    if let Some(status) = schema["properties"]["status"].as_object_mut() {
        status.remove("nullable");
    }
    schema
}

pub(crate) fn structural_schema<T: JsonSchema>() -> Value {
    let mut schema = SchemaSettings::openapi3()
        .with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        })
        .with_transform(RecursiveTransform(accept_nulls))
        .with_transform(RecursiveTransform(rules::nullable_choice))
        .with_transform(RecursiveTransform(bound_unsigned))
        .with_transform(RecursiveTransform(finish_description))
        .into_generator()
        .into_root_schema_for::<T>();
    schema.remove("title");
    schema.to_value()
}

/// Server-side apply refuses a null, such as a bare `tags:`, wherever the schema is not nullable.
fn accept_nulls(schema: &mut Schema) {
    let required = schema.get("required").cloned().unwrap_or_default();
    let required = required.as_array().map_or(&[][..], Vec::as_slice);
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        for (name, property) in properties {
            if !required.contains(&json!(name)) && property.get("default").is_none() {
                property["nullable"] = json!(true);
            }
        }
    }
    if let Some(Value::Object(values)) = schema.get_mut("additionalProperties") {
        values.insert("nullable".into(), json!(true));
    }
}

/// Kubernetes has no unsigned format, and must not store what the types cannot read.
fn bound_unsigned(schema: &mut Schema) {
    if schema.get("format") == Some(&json!("uint32")) {
        schema.insert("format".into(), json!("int64"));
        let keywords = schema.ensure_object();
        keywords.entry("maximum").or_insert(json!(u32::MAX));
    }
}

/// Unwraps a doc comment's lines and adds the limit, which `kubectl explain` does not show.
fn finish_description(schema: &mut Schema) {
    let limit = [
        ("maxItems", "entries"),
        ("maxProperties", "entries"),
        ("maxLength", "characters"),
    ]
    .into_iter()
    .find_map(|(keyword, unit)| Some(format!(" At most {} {unit}.", schema.get(keyword)?)));
    if let Some(Value::String(text)) = schema.get_mut("description") {
        *text = text.split_whitespace().collect::<Vec<_>>().join(" ") + &limit.unwrap_or_default();
    }
}
