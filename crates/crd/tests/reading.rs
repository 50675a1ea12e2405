//! Properties of how the types read and write, which need no API server.

use efs_operator_crd::{EfsStorage, clean_path, validate};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

fn all_settings() -> Value {
    serde_saphyr::from_str(include_str!("../../../examples/all-settings.yaml")).unwrap()
}

/// The JSON pointers of the spec and of every field beneath it.
fn pointers() -> Vec<String> {
    fn collect(at: String, value: &Value, found: &mut Vec<String>) {
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            collect(format!("{at}/{index}"), item, found);
        }
        // What a statement's fields hold is IAM's business.
        if at.contains("/statements/0/") {
            return;
        }
        for (name, field) in value.as_object().into_iter().flatten() {
            let at = format!("{at}/{}", name.replace('/', "~1"));
            found.push(at.clone());
            collect(at, field, found);
        }
    }
    let mut found = vec!["/spec".to_owned()];
    collect("/spec".into(), &all_settings()["spec"], &mut found);
    found
}

fn remove(object: &mut Value, pointer: &str) {
    let (parent, name) = pointer.rsplit_once('/').unwrap();
    if let Some(Value::Object(fields)) = object.pointer_mut(parent) {
        fields.remove(&name.replace("~1", "/"));
    }
}

fn replace(object: &mut Value, pointer: &str, with: Value) {
    if let Some(field) = object.pointer_mut(pointer) {
        *field = with;
    }
}

fn holds_null_or_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty() || items.iter().any(holds_null_or_empty),
        Value::Object(fields) => fields.is_empty() || fields.values().any(holds_null_or_empty),
        _ => false,
    }
}

fn read(object: &Value) -> Option<EfsStorage> {
    serde_json::from_value(object.clone()).ok()
}

fn any_value() -> impl Strategy<Value = Value> {
    prop_oneof![
        proptest::sample::select(vec![
            json!([]),
            json!({}),
            json!([null]),
            json!(true),
            json!(1.5),
            json!(u64::MAX)
        ]),
        any::<i64>().prop_map(Value::from),
        (-1..400).prop_map(Value::from),
        "[a7é/.${} ]{0,8}".prop_map(Value::from),
    ]
}

#[test]
fn a_spec_is_written_as_a_person_wrote_it() {
    let minimal: Value =
        serde_saphyr::from_str(include_str!("../../../examples/minimal.yaml")).unwrap();
    for manifest in [minimal, all_settings()] {
        assert_eq!(json!(read(&manifest).unwrap()), manifest);
    }
}

#[test]
fn a_volume_without_an_owner_is_not_read_as_roots() {
    assert_eq!(
        read(&json!({"spec": {"volumes": [{"name": "data"}]}})),
        None
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn null_reads_as_absent_and_neither_is_written(chosen in proptest::sample::subsequence(pointers(), 1..6)) {
        let (mut with_nulls, mut without) = (all_settings(), all_settings());
        // Leaving a label out would widen its selector, so there a null is the empty value.
        for pointer in chosen.iter().filter(|it| !it.contains("/matchLabels/")) {
            replace(&mut with_nulls, pointer, Value::Null);
            remove(&mut without, pointer);
        }
        prop_assert_eq!(read(&with_nulls), read(&without));
        if let Some(storage) = read(&with_nulls) {
            prop_assert!(!holds_null_or_empty(&json!(storage)));
            prop_assert_eq!(read(&json!(storage)), Some(storage));
        }
    }

    #[test]
    fn whatever_passes_validation_can_be_read(pointer in proptest::sample::select(pointers()), value in any_value()) {
        let mut object = all_settings();
        replace(&mut object, &pointer, value);
        prop_assert!(!validate(&object).is_empty() || read(&object).is_some());
    }

    #[test]
    fn a_clean_path_keeps_the_names_and_one_slash_before_each(
        names in proptest::collection::vec("[a-cé. ]{1,3}", 0..5),
        lead in "/{0,2}",
        separator in "/{1,3}",
        trail in "/{0,2}",
    ) {
        let clean = clean_path(&format!("{lead}{}{trail}", names.join(&separator)));
        prop_assert_eq!(&clean, &format!("/{}", names.join("/")));
        prop_assert_eq!(clean_path(&clean), clean);
    }
}
