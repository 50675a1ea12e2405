//! Evaluates one schema's rules. kube's own validator lacks `type()`.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use kube::core::cel::KubeCelExt;
use kube::core::cel::cel::{Context, Program, ResolveResult, Value as Cel};
use serde_json::Value;

static LIBRARY: LazyLock<Context<'static>> = LazyLock::new(|| {
    let mut library = Context::default().with_all();
    // The rules only ever ask whether a value is a string.
    library.add_function("type", |value: Cel| -> ResolveResult {
        Ok(Cel::Bool(matches!(value, Cel::String(_))))
    });
    library.add_variable_from_value("string", true);
    library
});

/// The messages of the rules that do not hold. As in the API server, an error counts as one.
pub(super) fn broken_rules(schema: &Value, value: &Value) -> Vec<String> {
    let Some(rules) = schema["x-kubernetes-validations"].as_array() else {
        return Vec::new();
    };
    let mut scope = LIBRARY.new_inner_scope();
    scope.add_variable_from_value("self", to_cel(value));
    rules
        .iter()
        .filter_map(|rule| rule["rule"].as_str().zip(rule["message"].as_str()))
        .filter(|(rule, _)| {
            !rule.contains("oldSelf") && compiled(rule).execute(&scope) != Ok(Cel::Bool(true))
        })
        .map(|(_, message)| message.to_owned())
        .collect()
}

fn compiled(rule: &str) -> Arc<Program> {
    static PROGRAMS: LazyLock<Mutex<HashMap<String, Arc<Program>>>> = LazyLock::new(Mutex::default);
    let mut programs = PROGRAMS.lock().unwrap_or_else(PoisonError::into_inner);
    let compile = || Arc::new(Program::compile(rule).expect("the CRD's rules are valid CEL"));
    programs
        .entry(rule.to_owned())
        .or_insert_with(compile)
        .clone()
}

fn to_cel(value: &Value) -> Cel {
    match value {
        Value::Null => Cel::Null,
        Value::Bool(flag) => Cel::Bool(*flag),
        Value::Number(number) => number.as_i64().map_or(Cel::Null, Cel::Int),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(fields) => fields
            .iter()
            .map(|(name, value)| (name.clone(), to_cel(value)))
            .collect::<HashMap<_, _>>()
            .into(),
    }
}
