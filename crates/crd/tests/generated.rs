//! The committed CRD and the field reference are made from the types, and must not fall behind them.

use std::path::Path;
use std::{env, fs};

use efs_operator_crd::{crd, crd_yaml, directory_crd};
use serde_json::Value;

const REGENERATE: &str = "REGENERATE=1 cargo test --workspace --test generated";

fn assert_current(path: &str, wanted: &str) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .join(path);
    if env::var_os("REGENERATE").is_some() {
        fs::write(&file, wanted).unwrap();
    }
    assert!(
        fs::read_to_string(&file).is_ok_and(|text| text == wanted),
        "{path} is stale: run `{REGENERATE}`"
    );
}

#[test]
fn the_committed_crd_is_current() {
    assert_current("config/crd/efsstorages.yaml", &crd_yaml(&crd()));
    assert_current(
        "config/crd/efsdirectories.yaml",
        &crd_yaml(&directory_crd()),
    );
}

#[test]
fn the_yaml_reads_back_as_the_crd() {
    assert_eq!(crd(), serde_saphyr::from_str(&crd_yaml(&crd())).unwrap());
}

#[test]
fn the_reference_is_current() {
    let mut page = format!(
        "<!-- Generated from crates/crd by `{REGENERATE}`. -->\n\n\
         # EfsStorage reference\n\n\
         `apiVersion: efs-operator.io/v1alpha1`, `kind: EfsStorage`, short name `efs`. It is cluster-scoped, and its name has\n\
         at most 63 characters. `kubectl explain efs.spec` gives the same descriptions, and\n\
         [all-settings.yaml](../examples/all-settings.yaml) shows the fields in use.\n\n\
         A null, an empty list or map, and an empty object with no required field all equal leaving the field out. A frozen\n\
         or immutable field may still change its spelling, such as by writing out its default.\n"
    );
    let mut parent = String::new();
    for field in fields() {
        if field.parent != parent {
            page += &format!(
                "\n## `{}`\n\n| Field | Type | Description |\n|---|---|---|\n",
                field.parent
            );
            parent = field.parent;
        }
        let (type_, description) = (
            type_name(&field.schema),
            field.schema["description"].as_str().unwrap(),
        );
        page += &format!("| `{}` | {type_} | {description} |\n", field.name);
    }
    assert_current("docs/reference.md", &page);
}

#[test]
fn every_spec_field_states_its_default_and_has_a_limit() {
    for Field {
        parent,
        name,
        schema,
    } in fields()
        .iter()
        .filter(|field| field.parent.starts_with("spec"))
    {
        let description = schema["description"].as_str().unwrap();
        assert!(
            description.contains("Default: ") || description.contains("Required"),
            "{parent}.{name} states no default"
        );
        for schema in [schema, &schema["items"], &schema["additionalProperties"]] {
            let limit = match schema["type"].as_str() {
                Some("array") => "maxItems",
                Some("integer") => "maximum",
                Some("string") if !is_choice(schema) => "maxLength",
                Some("object") if schema["properties"].is_null() => "maxProperties",
                _ => continue,
            };
            assert!(schema[limit].is_number(), "{parent}.{name} has no {limit}");
        }
    }
}

fn is_choice(schema: &Value) -> bool {
    let rule = schema["x-kubernetes-validations"][0]["rule"].as_str();
    schema["enum"].is_array() || rule.is_some_and(|rule| rule.starts_with("self in ["))
}

struct Field {
    parent: String,
    name: String,
    schema: Value,
}

/// Every field of the spec and the status, those of one object together.
fn fields() -> Vec<Field> {
    fn collect(parent: &str, schema: &Value, fields: &mut Vec<Field>) {
        if let Some(items) = schema.get("items") {
            return collect(&format!("{parent}[]"), items, fields);
        }
        let members = || schema["properties"].as_object().into_iter().flatten();
        fields.extend(members().map(|(name, schema)| Field {
            parent: parent.into(),
            name: name.clone(),
            schema: schema.clone(),
        }));
        // A condition's own fields are Kubernetes' standard ones.
        for (name, member) in members().filter(|(name, _)| *name != "conditions") {
            collect(&format!("{parent}.{name}"), member, fields);
        }
    }
    let version = serde_json::to_value(&crd().spec.versions[0]).unwrap();
    let mut fields = Vec::new();
    for part in ["spec", "status"] {
        collect(
            part,
            &version["schema"]["openAPIV3Schema"]["properties"][part],
            &mut fields,
        );
    }
    fields
}

fn type_name(schema: &Value) -> String {
    match schema["type"].as_str() {
        Some("array") => format!("list of {}s", type_name(&schema["items"])),
        Some("object") if schema["properties"].is_null() => "map of strings".into(),
        Some(name) => name.into(),
        None if schema["x-kubernetes-int-or-string"] == true => "string".into(),
        None => "as in IAM".into(),
    }
}
