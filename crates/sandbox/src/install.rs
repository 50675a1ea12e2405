//! Installs programs, at pinned versions, into the user's cache folder on first use.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

use crate::process::tether;

const KUBERNETES: &str = "1.34.3";
/// Of the oldest release that the chart accepts.
pub const OLDEST_KUBERNETES: &str = "1.31.4";
const ETCD: &str = "3.4.16";
const HELM: &str = "4.2.0";
const ARGO_CD: &str = "3.4.3";
const VALKEY: &str = "9.1.0";
const RATTLER: &str = "0.30.0";

/// An installed package, with everything that it depends on.
#[derive(Clone, Debug)]
pub struct Tool {
    pub prefix: PathBuf,
}

impl Tool {
    pub fn program(&self, name: &str) -> PathBuf {
        self.prefix.join("bin").join(name)
    }
}

/// A package from conda-forge.
pub fn tool(package: &str, version: &str) -> Result<Tool> {
    conda(package, &[format!("{package}=={version}")])
}

/// A package from PyPI, in a virtual environment of its own.
pub fn pip_tool(package: &str, version: &str) -> Result<Tool> {
    pip(package, &format!("{package}=={version}\n"))
}

/// `etcd`, `kube-apiserver`, `kube-controller-manager` or `kubectl`: from `KUBEBUILDER_ASSETS` if
/// it is there. That folder often lacks the controller manager, which is then installed.
pub fn kubernetes_program(name: &str) -> Result<PathBuf> {
    if let Some(assets) = env::var_os("KUBEBUILDER_ASSETS").filter(|path| !path.is_empty()) {
        let assets = std::path::absolute(assets)?;
        ensure!(
            assets.is_dir(),
            "KUBEBUILDER_ASSETS names {}, which is not a folder: correct or unset it",
            assets.display()
        );
        if assets.join(name).exists() {
            return Ok(assets.join(name));
        }
    }
    let specs = [
        format!("kubernetes-server=={KUBERNETES}"),
        format!("kubernetes-client=={KUBERNETES}"),
        format!("etcd=={ETCD}"),
    ];
    Ok(conda("kubernetes", &specs)?.program(name))
}

/// A folder for `KUBEBUILDER_ASSETS`, with the servers of [`OLDEST_KUBERNETES`].
pub fn oldest_kubernetes() -> Result<PathBuf> {
    Ok(tool("kubernetes-server", OLDEST_KUBERNETES)?
        .prefix
        .join("bin"))
}

/// The command is every one of Argo CD's servers too.
pub(crate) fn argo_cd() -> Result<PathBuf> {
    Ok(tool("argocd-cli", ARGO_CD)?.program("argocd"))
}

/// Argo CD's cache. It speaks Redis's protocol.
pub(crate) fn valkey() -> Result<PathBuf> {
    Ok(tool("valkey-server", VALKEY)?.program("valkey-server"))
}

pub fn helm() -> Result<PathBuf> {
    Ok(tool("kubernetes-helm", HELM)?.program("helm"))
}

/// Prometheus's checker: from the `PATH`, or else from Debian, as neither conda-forge nor PyPI has
/// it. The package is only unpacked, which needs no root.
pub fn promtool() -> Result<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let mut on_path = env::split_paths(&path).map(|folder| folder.join("promtool"));
    if let Some(program) = on_path.find(|program| program.is_file()) {
        return Ok(program);
    }
    let tool = install_once(&tools_folder()?, "promtool", "debian", |tool| {
        let scratch = tempfile::tempdir()?;
        run(Command::new("bash")
            .args(["-c", include_str!("../unpack_promtool.sh"), "unpack"])
            .arg(tool.program("promtool"))
            .current_dir(scratch.path()))
        .context("without apt-get, put promtool on the PATH: it comes with Prometheus")
    })?;
    Ok(tool.program("promtool"))
}

/// A virtual environment with the contents of a requirements file.
pub(crate) fn pip(name: &str, requirements: &str) -> Result<Tool> {
    install_once(&tools_folder()?, name, requirements, |tool| {
        run(Command::new("python3")
            .args(["-m", "venv"])
            .arg(&tool.prefix))
        .context("the sandbox needs Python 3 with its venv module (python3-venv on Debian)")?;
        let file = tool.prefix.join("requirements.txt");
        fs::write(&file, requirements)?;
        // Compiling every module would take most of the time, and few are ever loaded.
        run(Command::new(tool.program("python"))
            .args([
                "-m",
                "pip",
                "install",
                "--quiet",
                "--no-compile",
                "--requirement",
            ])
            .arg(file))
    })
}

pub(crate) fn conda(name: &str, specs: &[String]) -> Result<Tool> {
    let folder = tools_folder()?;
    install_once(&folder, name, &specs.join(" "), |tool| {
        run(
            Command::new(pip_tool("py-rattler", RATTLER)?.program("python"))
                .args(["-I", "-c", include_str!("../conda_install.py")])
                .args([&tool.prefix, &folder.join("downloads")])
                .args(specs),
        )
    })
}

/// Runs `install` unless an earlier run finished. Other threads and processes wait meanwhile.
fn install_once(
    folder: &Path,
    name: &str,
    contents: &str,
    install: impl FnOnce(&Tool) -> Result<()>,
) -> Result<Tool> {
    let digest = crate::hex(&Sha256::digest(contents)[..6]);
    let readable = name.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let prefix = folder.join(format!("{readable}-{digest}"));
    let finished = prefix.join(".finished");
    let tool = Tool { prefix };

    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let lock = File::create(tool.prefix.with_extension("lock"))?;
    lock.lock()?;
    if !finished.exists() {
        eprintln!("Installing {name} into {}", tool.prefix.display());
        if tool.prefix.exists() {
            fs::remove_dir_all(&tool.prefix)?;
        }
        install(&tool).with_context(|| format!("cannot install {name}"))?;
        fs::write(finished, contents)?;
    }
    Ok(tool)
}

fn tools_folder() -> Result<PathBuf> {
    let in_home = if cfg!(target_os = "macos") {
        "Library/Caches"
    } else {
        ".cache"
    };
    let cache = env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .filter(|path| path.is_absolute())
        .or_else(|| Some(env::home_dir()?.join(in_home)))
        .context("there is no cache folder: set HOME or XDG_CACHE_HOME")?;
    Ok(cache.join("efs-operator/tools"))
}

fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let output = tether(command)?
        .stdin(Stdio::null())
        .output()
        .with_context(|| format!("cannot start {program}"))?;
    ensure!(
        output.status.success(),
        "{program} ended with {}:\n{}{}",
        output.status,
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn concurrent_first_uses_install_once() {
        let folder = tempfile::tempdir().unwrap();
        let installs = AtomicUsize::new(0);
        let install = |tool: &Tool| {
            installs.fetch_add(1, Ordering::SeqCst);
            Ok(fs::create_dir(&tool.prefix)?)
        };
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| install_once(folder.path(), "tool", "1", install).unwrap());
            }
        });
        assert_eq!(installs.into_inner(), 1);
    }

    #[test]
    fn a_broken_install_is_started_afresh() {
        let folder = tempfile::tempdir().unwrap();
        let broken = install_once(folder.path(), "tool", "1", |tool| {
            fs::create_dir_all(tool.prefix.join("half"))?;
            anyhow::bail!("the network went")
        });
        assert!(broken.is_err());
        let tool = install_once(folder.path(), "tool", "1", |tool| {
            Ok(fs::create_dir(&tool.prefix)?)
        });
        assert!(!tool.unwrap().prefix.join("half").exists());
    }
}
