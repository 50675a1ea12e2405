//! The alert rules, by Prometheus's own checker.

use std::fs;
use std::process::Command;

use anyhow::Result;
use efs_operator_sandbox::process::scratch_folder;
use efs_operator_sandbox::{install, project_path};
use serde_json::json;

use crate::tools::{only, output, render};

#[test]
fn each_alert_fires_when_it_should() -> Result<()> {
    let folder = scratch_folder("alerts")?;
    let objects = render(&json!({"alerts": {"enabled": true}}))?;
    let rules = &only(&objects, "PrometheusRule")["spec"];
    let cases = fs::read_to_string(project_path("tests/install/alerts.yaml"))?;
    for rule in rules["groups"][0]["rules"].as_array().unwrap() {
        assert!(
            cases.contains(rule["alert"].as_str().unwrap()),
            "no case for {rule}"
        );
    }
    fs::write(folder.path().join("rules.yaml"), rules.to_string())?;
    fs::write(folder.path().join("cases.yaml"), cases)?;
    for args in [
        ["check", "rules", "rules.yaml"],
        ["test", "rules", "cases.yaml"],
    ] {
        output(
            Command::new(install::promtool()?)
                .current_dir(folder.path())
                .args(args),
        )?;
    }
    Ok(())
}
