//! Builds the operator, which `cargo run` does not do for the demo or the benchmark.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::process::tether;
use crate::project_path;

/// The unoptimised binary that the tests use.
pub fn operator() -> Result<PathBuf> {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo
        .args([
            "build",
            "--workspace",
            "--bin=efs-operator",
            "--message-format=json-render-diagnostics",
        ])
        .arg("--manifest-path")
        .arg(project_path("Cargo.toml"));
    let output = run(&mut cargo)?;
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let mut programs = messages
        .flatten()
        .filter_map(|it| it["executable"].as_str().map(PathBuf::from));
    programs
        .next()
        .context("cargo did not say where the operator is")
}

/// The release binary that the image holds.
pub fn static_operator(output: &Path) -> Result<()> {
    run(Command::new(project_path(".ci/static-binary")).arg(output)).map(drop)
}

fn run(build: &mut Command) -> Result<Output> {
    build.stdin(Stdio::null()).stderr(Stdio::inherit());
    // `cargo run` sets these for us. Build scripts that watch them would run again, and so would
    // the compiler on everything above them.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            build.env_remove(name);
        }
    }
    let output = tether(build)?.output().context("cannot start the build")?;
    ensure!(output.status.success(), "the operator does not build");
    Ok(output)
}
