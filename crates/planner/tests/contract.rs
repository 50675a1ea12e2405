//! What users store and read: names, the parsers of outside text, and the page of reasons.

use std::{env, fs};

use efs_operator_planner::iam::arn::dns_name;
use efs_operator_planner::iam::document;
use efs_operator_planner::model::facts::VolumeSource;
use efs_operator_planner::model::names;
use efs_operator_planner::status::{Reason, WarningReason};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use strum::{EnumMessage, IntoEnumIterator};

/// Resources in users' accounts are found by these. A change here orphans them.
#[test]
fn names_are_frozen() {
    assert_eq!(
        names::creation_token("demo", "shared"),
        "efs-operator-demo-shared-653df445e077"
    );
    assert_eq!(
        names::security_group("demo", "shared"),
        "efs-operator-demo-shared-653df445e077"
    );
    assert_eq!(
        names::driver_role("demo", "eu-west-1"),
        "efs-csi-driver-demo-eu-west-1-c859140bad30"
    );
    assert_eq!(
        names::operator_role("demo", "eu-west-1"),
        "efs-operator-demo-eu-west-1-c859140bad30"
    );
    assert_eq!(
        names::persistent_volume("shared", "hub", "homes"),
        "efs-shared-hub-homes-6bc3d8d7903a"
    );
    assert_eq!(
        names::access_point_token("demo", "shared", "homes", "fs-1 /homes 1000 100  700"),
        "efs-operator-shared-homes-7028be6fdff4-45b753686d8b"
    );
    assert_eq!(
        names::claim_token("uid", "fs-1"),
        "efs-claim-uid-fs-1-92ef21a4115e"
    );
}

#[test]
fn what_marks_a_provisioned_claim_is_frozen() {
    let names = [
        names::PROVISIONER,
        names::VOLUME_FINALIZER,
        &names::claim_finalizer("fs-1"),
        names::CLAIM_NAMESPACE_TAG,
        names::CLAIM_NAME_TAG,
        names::OWNER_ANNOTATION,
    ];
    assert_eq!(
        names.join(" ").replace("efs-operator.io/", ""),
        "access-point access-point provisioning-fs-1 claim-namespace claim-name owner"
    );
}

#[test]
fn what_a_recovery_leaves_for_its_next_run_is_frozen() {
    let marks = [
        names::RESTORING_TAG,
        names::EXPIRES_TAG,
        names::RESTORED_FROM_ANNOTATION,
        names::PRUNING_ANNOTATION,
        names::REBINDING_ANNOTATION,
        names::FORMER_ANNOTATION,
        names::TEMPORARY_LABEL,
    ];
    assert_eq!(
        marks.join(" ").replace("efs-operator.io/", ""),
        "restoring expires restored-from pruning rebinding former-file-systems temporary"
    );
    assert_eq!(
        names::temporary(&["uid", "fs-1"]),
        "efs-temporary-uid-fs-1-92ef21a4115e"
    );
    assert_eq!(
        names::restored_token("uid", "fs-1"),
        "efs-restored-uid-fs-1-92ef21a4115e"
    );
    assert_eq!(
        names::copying_annotation("demo"),
        "efs-operator.io/copying-166c2b96ca76"
    );
    assert_eq!(
        names::backup_vault("demo"),
        "efs-operator-demo-166c2b96ca76"
    );
    assert_eq!(
        names::restored_file_system("demo", "shared", "demo", 1),
        "efs-restored-demo-shared-166c2b96ca76-1-cad8b985b615"
    );
}

#[test]
fn names_keep_apart_what_reads_the_same() {
    assert_ne!(
        names::creation_token("a-b", "c"),
        names::creation_token("a", "b-c")
    );
    // AWS ignores case in the names of groups and roles; EKS does not in the names of clusters.
    assert_ne!(
        names::driver_role("Prod", "eu-west-1").to_lowercase(),
        names::driver_role("prod", "eu-west-1").to_lowercase()
    );
}

#[test]
fn the_dns_name_follows_the_partition() {
    let name = |partition, region| {
        dns_name(&format!(
            "arn:{partition}:elasticfilesystem:{region}:1:file-system/fs-1"
        ))
    };
    assert_eq!(
        name("aws", "eu-west-1").unwrap(),
        "fs-1.efs.eu-west-1.amazonaws.com"
    );
    assert_eq!(
        name("aws-cn", "cn-north-1").unwrap(),
        "fs-1.efs.cn-north-1.amazonaws.com.cn"
    );
}

#[test]
fn nfs_volumes_are_known_by_name_or_address() {
    for (server, target) in [
        ("fs-1.efs.eu-west-1.amazonaws.com", "fs-1"),
        ("eu-west-1a.fs-1.efs.eu-west-1.amazonaws.com", "fs-1"),
        ("10.0.0.5", "10.0.0.5"),
        ("[2001:db8::5]", "2001:db8::5"),
    ] {
        assert_eq!(
            VolumeSource::Nfs {
                server: server.to_owned()
            }
            .target(),
            Some(target)
        );
    }
}

fn statement(effect: &str, actions: Value, principal: Value) -> Value {
    json!({"Effect": effect, "Action": actions, "Principal": principal, "Condition": {"Bool": {"aws:SecureTransport": "true"}}})
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn names_fit_their_limits(cluster in "[0-9A-Za-z][A-Za-z0-9_-]{0,99}", storage in "[a-z0-9][a-z0-9.-]{0,62}") {
        let limited = [(names::creation_token(&cluster, &storage), 64), (names::driver_role(&cluster, "ap-southeast-2"), 64), (names::persistent_volume(&storage, &storage, &storage), 63)];
        for (name, limit) in limited {
            prop_assert!(name.len() <= limit && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-'), "{name}");
        }
        prop_assert_ne!(names::creation_token(&cluster, &format!("{storage}a")), names::creation_token(&cluster, &format!("{storage}b")));
    }

    #[test]
    fn both_forms_of_a_handle_are_read(prefix in "(efs:)?", id in "fs-[0-9a-f]{8,17}", path in "(/[a-z.]{1,5}){0,2}", access_point in proptest::option::of("fsap-[0-9a-f]{17}")) {
        let tail = access_point.as_ref().map(|id| format!(":{id}")).unwrap_or_default();
        let source = VolumeSource::from_handle(&format!("{prefix}{id}:{path}{tail}"), &[]);
        prop_assert_eq!((source.target(), source.access_point_id()), (Some(id.as_str()), access_point.as_deref()));
    }

    #[test]
    fn stray_text_is_no_policy_and_no_arn(text in "[^{%]*") {
        prop_assert!(!document::says(&text, &[], None));
        prop_assert_eq!(dns_name(&text), None);
        prop_assert!(VolumeSource::from_handle(&text, &[]).target().is_some());
    }

    #[test]
    fn a_policy_means_the_same_however_aws_respells_it(actions in proptest::collection::vec("efs:[A-Za-z]{1,8}", 1..4), encode: bool) {
        let wanted = [statement("Allow", json!(actions), json!({"AWS": ["111122223333"]})), statement("Deny", json!(["*"]), json!("*"))];
        let reversed: Vec<String> = actions.iter().rev().map(|action| action.to_uppercase()).collect();
        let mut returned = [statement("Deny", json!("*"), json!({"AWS": "*"})), statement("Allow", json!(reversed), json!({"AWS": "arn:aws:iam::111122223333:root"}))];
        for (index, statement) in returned.iter_mut().enumerate() {
            statement["Sid"] = json!(format!("generated-{index}"));
            statement["Resource"] = json!("arn:own");
            statement["Condition"]["Bool"]["aws:SecureTransport"] = json!([true]);
        }
        let text = json!({"Id": "1", "Statement": returned}).to_string();
        let text = if encode { utf8_percent_encode(&text, NON_ALPHANUMERIC).to_string() } else { text };
        prop_assert!(document::says(&text, &wanted, Some("arn:own")));
        for (from, to) in [("Deny", "Allow"), ("true", "false"), ("own", "other"), ("111122223333", "444455556666")] {
            prop_assert!(!document::says(&text.replace(from, to), &wanted, Some("arn:own")), "{from} became {to}");
        }
    }
}

fn table<T: IntoEnumIterator + EnumMessage + Copy + Into<&'static str>>() -> String {
    let rows = T::iter().map(|reason| {
        format!(
            "| `{}` | {} |\n",
            reason.into(),
            reason.get_documentation().unwrap().trim()
        )
    });
    format!(
        "| Reason | Meaning and cure |\n|---|---|\n{}",
        rows.collect::<String>()
    )
}

#[test]
fn the_page_of_reasons_is_current() {
    const MARK: &str =
        "<!-- The rest is generated from crates/planner/src/status/reasons.rs. -->\n";
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/conditions.md");
    let page = fs::read_to_string(path).unwrap();
    let (introduction, _) = page.split_once(MARK).unwrap();
    let current = format!(
        "{introduction}{MARK}\n## Reasons\n\n{}\n## Warnings\n\n{}",
        table::<Reason>(),
        table::<WarningReason>()
    );
    if env::var_os("REGENERATE").is_some() {
        return fs::write(path, current).unwrap();
    }
    assert!(
        page == current,
        "docs/conditions.md is stale: run `REGENERATE=1 cargo test --workspace --test contract`"
    );
}
