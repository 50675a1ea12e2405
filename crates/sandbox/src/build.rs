//! Builds the operator, which `cargo run` does not do for the demo or the benchmark.

use std::env;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::process::tether;
use crate::project_path;

/// `flags` go to `cargo build`.
pub fn operator(flags: &[&str]) -> Result<PathBuf> {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo
        .args([
            "build",
            "--bin=efs-operator",
            "--message-format=json-render-diagnostics",
        ])
        .args(flags)
        .arg("--manifest-path")
        .arg(project_path("Cargo.toml"))
        .stdin(Stdio::null())
        .stderr(Stdio::inherit());
    // `cargo run` sets these for us. Build scripts that watch them would run again, and so would
    // the compiler on everything above them.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(name);
        }
    }
    let output = tether(&mut cargo)?.output().context("cannot start cargo")?;
    ensure!(output.status.success(), "the operator does not build");
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let mut programs = messages
        .flatten()
        .filter_map(|it| it["executable"].as_str().map(PathBuf::from));
    programs
        .next()
        .context("cargo did not say where the operator is")
}
