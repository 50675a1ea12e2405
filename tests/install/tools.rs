//! helm and other programs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use efs_operator_sandbox::process::{isolated, scratch_folder};
use efs_operator_sandbox::{Sandbox, aws, install, manifests, project_path};
use serde_json::{Value, json};

pub const OPERATOR: &str = env!("CARGO_BIN_EXE_efs-operator");

pub fn chart() -> PathBuf {
    project_path("charts/efs-operator")
}

/// What the command prints. If it fails, the error holds all of its output.
pub fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let result = command
        .output()
        .with_context(|| format!("cannot start {program}"))?;
    let printed = String::from_utf8(result.stdout)?;
    let errors = String::from_utf8_lossy(&result.stderr);
    ensure!(result.status.success(), "{program}: {printed}{errors}");
    Ok(printed)
}

/// Runs helm with the values that every install needs, and `values` on top.
fn with_values(command: &mut Command, values: &Value) -> Result<String> {
    let mut all = json!({"clusterName": "demo", "region": aws::REGION, "image": {"repository": "efs-operator"}});
    json_patch::merge(&mut all, values);
    let folder = scratch_folder("values")?;
    let file = folder.path().join("values.json");
    fs::write(&file, all.to_string())?;
    output(command.arg("--values").arg(file))
}

/// Runs `helm ACTION` on the chart, with no cluster.
pub fn offline(action: &[&str], chart: &Path, values: &Value) -> Result<String> {
    let home = scratch_folder("helm")?;
    let mut helm = isolated(install::helm()?, home.path());
    helm.args(action).arg(chart);
    with_values(helm.args(["--namespace", "efs-operator"]), values)
}

pub fn render(values: &Value) -> Result<Vec<Value>> {
    manifests::documents(&offline(&["template", "efs-operator"], &chart(), values)?)
}

/// Runs `helm install` or `helm upgrade`.
pub fn release(
    sandbox: &Sandbox,
    action: &str,
    chart: &Path,
    namespace: &str,
    values: &Value,
) -> Result<String> {
    let mut helm = sandbox.command(install::helm()?);
    helm.args([action, "efs-operator"]).arg(chart);
    helm.args(["--namespace", namespace, "--create-namespace"]);
    with_values(&mut helm, values)
}

pub fn only<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    let found: Vec<_> = objects.iter().filter(|it| it["kind"] == kind).collect();
    assert_eq!(found.len(), 1, "objects of the kind {kind}");
    found[0]
}

pub fn container(objects: &[Value]) -> &Value {
    &only(objects, "Deployment")["spec"]["template"]["spec"]["containers"][0]
}
