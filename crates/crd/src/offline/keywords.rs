//! The schema's keywords. `boon` checks them, and each complaint here says what to write.

use boon::{Compiler, ErrorKind, InstanceToken, SchemaIndex, Schemas, ValidationError};
use serde_json::{Value, json};

/// Below this, a known field is too unlike the written one to suggest.
const MIN_SIMILARITY: f64 = 0.75;

pub(super) struct Complaint {
    pub path: String,
    pub message: String,
    /// The API server evaluates no rule on such a value, or on one that holds it.
    pub stops_rules: bool,
}

pub(super) struct Keywords {
    pub schema: Value,
    compiled: (Schemas, SchemaIndex),
}

impl Keywords {
    pub fn new(mut schema: Value) -> Self {
        make_strict(&mut schema);
        let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
        let is_valid = "the CRD's schema is valid";
        compiler
            .add_resource("urn:crd", schema.clone())
            .expect(is_valid);
        let index = compiler.compile("urn:crd", &mut schemas).expect(is_valid);
        Self {
            schema,
            compiled: (schemas, index),
        }
    }

    pub fn check(&self, object: &Value) -> Vec<Complaint> {
        let (schemas, index) = &self.compiled;
        let mut complaints = Vec::new();
        if let Err(error) = schemas.validate(object, *index) {
            self.explain(&error, &mut complaints);
        }
        complaints
    }

    fn explain(&self, error: &ValidationError<'_, '_>, complaints: &mut Vec<Complaint>) {
        let (mut schema, mut path) = (&self.schema, String::new());
        for token in &error.instance_location.tokens {
            (schema, path) = match token {
                InstanceToken::Prop(name) => member(schema, &path, name),
                InstanceToken::Item(index) => (&schema["items"], format!("{path}[{index}]")),
            };
        }
        let mut complain = |field: Option<&str>, message: String, stops_rules| {
            let path = field.map_or(path.clone(), |name| member(schema, &path, name).1);
            complaints.push(Complaint {
                path,
                message,
                stops_rules,
            });
        };
        let at_most = |want, got, unit| format!("write at most {want} {unit}, not {got}");
        match &error.kind {
            ErrorKind::Type { .. } => complain(None, wanted_type(schema).to_owned(), true),
            ErrorKind::Enum { .. } => complain(
                None,
                format!("write {}", joined(&schema["enum"], " or ")),
                true,
            ),
            ErrorKind::MaxLength { got, want } => {
                complain(None, at_most(want, got, "characters"), true)
            }
            ErrorKind::MaxItems { got, want } | ErrorKind::MaxProperties { got, want } => {
                complain(None, at_most(want, got, "entries"), true)
            }
            ErrorKind::Required { want } => (want.iter())
                .for_each(|name| complain(Some(name), "this field is required".to_owned(), true)),
            ErrorKind::AdditionalProperties { got } => (got.iter())
                .for_each(|name| complain(Some(name), unknown_field(schema, name), false)),
            ErrorKind::Minimum { .. } | ErrorKind::Maximum { .. } => complain(
                None,
                format!(
                    "write a number from {} to {}",
                    schema["minimum"], schema["maximum"]
                ),
                false,
            ),
            ErrorKind::Pattern { want, .. } => {
                complain(None, format!("write text that matches {want}"), false)
            }
            // The CRD's only use of it: fields of which exactly one must be written.
            ErrorKind::OneOf(_) => {
                let pointer = error.schema_url.split_once('#').unwrap_or_default().1;
                let options = self
                    .schema
                    .pointer(pointer)
                    .and_then(|it| it["oneOf"].as_array());
                let names = options
                    .into_iter()
                    .flatten()
                    .map(|it| it["required"][0].clone());
                complain(
                    None,
                    format!("write exactly one of {}", joined(&names.collect(), " and ")),
                    true,
                );
            }
            other if error.causes.is_empty() => complain(None, other.to_string(), true),
            _ => (error.causes.iter()).for_each(|cause| self.explain(cause, complaints)),
        }
    }
}

/// The schema and the path of a field, or of a map's entry.
pub(super) fn member<'a>(schema: &'a Value, path: &str, name: &str) -> (&'a Value, String) {
    match &schema["additionalProperties"] {
        entry @ Value::Object(_) => (entry, format!("{path}[{name}]")),
        _ if path.is_empty() => (&schema["properties"][name], name.to_owned()),
        _ => (&schema["properties"][name], format!("{path}.{name}")),
    }
}

/// Says in JSON Schema what Kubernetes takes for granted, or says with its own keywords.
fn make_strict(schema: &mut Value) {
    if schema["x-kubernetes-int-or-string"] == true {
        schema["type"] = json!(["string", "integer"]);
    }
    if schema["properties"].is_object() && schema["x-kubernetes-preserve-unknown-fields"] != true {
        schema["additionalProperties"] = json!(false);
    }
    for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(fields)) => fields.values_mut().for_each(make_strict),
            ("items" | "additionalProperties", value) => make_strict(value),
            _ => {}
        }
    }
}

fn joined(list: &Value, separator: &str) -> String {
    let texts = list
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    Vec::from_iter(texts).join(separator)
}

fn wanted_type(schema: &Value) -> &'static str {
    match schema["type"].as_str() {
        Some("object") => "write fields, as key: value",
        Some("array") => "write a list",
        Some("boolean") => "write true or false, without quotes",
        Some("integer") => "write a whole number, without quotes",
        _ => "write text, in quotes if it looks like a number or a boolean",
    }
}

fn unknown_field(schema: &Value, name: &str) -> String {
    let fields = schema["properties"].as_object().into_iter().flatten();
    let known: Vec<_> = fields.map(|(field, _)| field.as_str()).collect();
    let written = name.to_lowercase();
    let nearest = known
        .iter()
        .map(|field| (strsim::jaro_winkler(&written, &field.to_lowercase()), field))
        .filter(|(similarity, _)| *similarity >= MIN_SIMILARITY)
        .max_by(|a, b| a.0.total_cmp(&b.0));
    match nearest {
        Some((_, field)) => format!("unknown field: did you mean {field}?"),
        None => format!("unknown field: the fields here are {}", known.join(", ")),
    }
}
