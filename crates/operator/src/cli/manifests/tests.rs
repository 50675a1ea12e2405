use proptest::prelude::*;
use serde_json::json;

use super::*;

const YAML: &str = "\
# Shared storage
apiVersion: v1
kind: ConfigMap
data: {80: web}
---
---
apiVersion: efs-operator.io/v1alpha1
kind: EfsStorage
metadata:
  name: shared
spec:
  tags:
    example.com/team: data
  storageClasses:
    - name: one
    - name: two
      directoryPerms: 0755
";

fn read(bytes: &[u8]) -> Result<Vec<Manifest>> {
    parse("f", &text::read(bytes)?)
}

fn only(bytes: &[u8]) -> Manifest {
    let mut found = read(bytes).unwrap();
    assert_eq!(found.len(), 1);
    found.remove(0)
}

fn refusal(bytes: &[u8]) -> String {
    format!("{:#}", read(bytes).err().expect("it was accepted"))
}

#[test]
fn every_way_of_saving_a_file_gives_the_same_object_and_lines() {
    let windows = format!("\u{feff}{}", YAML.replace('\n', "\r\n"));
    let utf16 = |order: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(order).collect();
    let forms: [Vec<u8>; 5] = [
        [YAML.as_bytes(), b"# caf\xe9\n"].concat(),
        YAML.into(),
        windows.clone().into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    for form in forms {
        let manifest = only(&form);
        assert_eq!(manifest.name(), "shared");
        let class = &manifest.object["spec"]["storageClasses"][1];
        assert_eq!(class["directoryPerms"], 493);
        for (field, place) in [
            ("", "f:7"),
            ("spec.tags[example.com/team]", "f:13"),
            ("spec.storageClasses[1].directoryPerms", "f:17"),
            ("spec.storageClasses[0].basePath", "f:15"),
        ] {
            assert_eq!(manifest.place(field), place, "{field}");
        }
    }
}

#[test]
fn json_may_be_a_list_an_array_or_a_stream() {
    let object = only(YAML.as_bytes()).object;
    let mut stored = object.clone();
    stored["status"] = json!({"observedGeneration": 1});
    stored["metadata"]["resourceVersion"] = json!("7");
    let other = json!({"kind": "Namespace"});
    for text in [
        format!("\n{stored}"),
        format!("[{other},\n{stored}]"),
        format!("{other}\n{stored}\n"),
        format!("{{\"kind\": \"List\",\t\"items\": [{other},\n\t{stored}]}}"),
    ] {
        let manifest = only(text.as_bytes());
        assert_eq!(manifest.object, object, "{text}");
        assert_eq!(manifest.place("spec.tags"), "f:2", "{text}");
    }
}

#[test]
fn a_whole_number_may_have_a_point_or_an_exponent() {
    let manifest = only(b"kind: EfsStorage\nspec: [100.0, 1e3, 1.5, 1e30]");
    assert_eq!(manifest.object["spec"], json!([100, 1000, 1.5, 1e30]));
}

#[test]
fn broken_and_oversized_input_is_refused_with_its_place() {
    assert!(refusal(b"a: 1\nb: 2\na: 3\n").starts_with("f:3: "));
    let pasted = refusal("# A note\na:\u{a0}1\nb: 2\n".as_bytes());
    assert!(pasted.starts_with("f:2: this has a no-break space"));
    let endless = text::read(std::io::repeat(b'#')).unwrap_err();
    assert!(endless.to_string().contains("larger than 8 MiB"));
    let level = |n: u32| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
    let bomb = format!("a0: &a0 [x]\n{}", String::from_iter((1..12).map(level)));
    assert!(refusal(bomb.as_bytes()).contains("alias"));
    assert!(refusal("[".repeat(100_000).as_bytes()).starts_with("f:1: "));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]
    #[test]
    fn a_damaged_file_is_read_or_refused_with_a_line(
        at in 0..YAML.len(),
        damage in "[-:&*\\[\\]{}#'\" \n\ta-c0]{1,4}",
    ) {
        let text = format!("{}{damage}{}", &YAML[..at], &YAML[at..]);
        match read(text.as_bytes()) {
            Ok(found) => prop_assert!(found.iter().all(|it| it.place("spec") != "f:1")),
            Err(error) => prop_assert!(error.to_string().starts_with("f:")),
        }
    }
}
