//! A real Kubernetes control plane and a simulated AWS, for the demo, the tests and the benchmark.
//! `docs/sandbox.md` is the manual.

pub mod argo_cd;
pub mod aws;
mod background;
pub mod build;
pub mod claims;
pub mod control_plane;
pub mod driver;
pub mod http_client;
pub mod install;
pub mod manifests;
pub mod nodes;
pub mod operator;
mod pool;
pub mod process;
mod sandbox;
mod stand_ins;
pub mod terraform;
pub mod wait;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use control_plane::{ControlPlane, Installed};
pub use sandbox::{ADMINISTRATOR_KEY, Options, Sandbox};
pub use stand_ins::{Behaviour, JobRunner};

/// A path in the checkout that this crate was built from.
pub fn project_path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .join(relative)
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The time, as Kubernetes writes it.
fn now() -> String {
    jiff::Timestamp::now().strftime("%FT%TZ").to_string()
}

/// Locking that ignores poison, so that one failed test does not fail the others.
trait Lock<T> {
    fn locked(&self) -> MutexGuard<'_, T>;
}

impl<T> Lock<T> for Mutex<T> {
    fn locked(&self) -> MutexGuard<'_, T> {
        self.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
