//! The `EfsStorage` and `EfsDirectory` resources: their types, their defaults and their validation.
//!
//! Fields hold what was written. A method of the same name gives the value in effect.
//! An optional field reads the same whether it is absent, null or empty, and is then not written.

mod definition;
mod directory;
mod file_system;
mod network;
#[cfg(feature = "offline-validation")]
mod offline;
mod resource;
mod rules;
mod selector;
mod spec;
mod status;
mod storage_class;
mod unset;
mod volume;

pub use definition::{crd, crd_yaml, directory_crd};
pub use directory::*;
pub use file_system::*;
pub use network::*;
#[cfg(feature = "offline-validation")]
pub use offline::{Problem, validate};
pub use resource::*;
pub use selector::*;
pub use spec::*;
pub use status::*;
pub use storage_class::*;
pub use volume::*;
