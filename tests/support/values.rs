//! Text and documents that many tests spell.

use std::fs;

use super::{Value, json, project_path};

pub const ROLE_ANNOTATION: &str = "eks.amazonaws.com/role-arn";
pub const DEFAULT_MARK: &str = "storageclass.kubernetes.io/is-default-class";
pub const DRIVER_POLICY: &str = "arn:aws:iam::aws:policy/service-role/AmazonEFSCSIDriverPolicy";

#[track_caller]
pub fn assert_mentions(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "{word:?} is missing from {text:?}");
    }
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// A file of `examples/`, by its name without `.yaml`.
pub fn example(name: &str) -> String {
    fs::read_to_string(project_path(&format!("examples/{name}.yaml"))).unwrap()
}

/// An IAM policy document.
pub fn policy(statements: Value) -> String {
    json!({"Version": "2012-10-17", "Statement": statements}).to_string()
}

pub fn allow_everything() -> String {
    policy(json!([{"Effect": "Allow", "Action": "*", "Resource": "*"}]))
}

/// The trust policy that Pod Identity needs.
pub fn trust_in_pods() -> String {
    policy(json!([{
        "Effect": "Allow",
        "Principal": {"Service": "pods.eks.amazonaws.com"},
        "Action": ["sts:AssumeRole", "sts:TagSession"],
    }]))
}
