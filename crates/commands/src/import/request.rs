//! What `import` is asked for.

use efs_operator_crd::{EfsStorage, EfsStorageSpec};

pub struct Request<'a> {
    /// A StorageClass's name, or a file system's id.
    pub source: &'a str,
    pub name: Option<&'a str>,
    /// Why the API server would refuse an object.
    pub objections: &'a dyn Fn(&EfsStorage) -> Vec<String>,
}

impl Request<'_> {
    pub fn objection(&self, spec: EfsStorageSpec) -> Option<String> {
        (self.objections)(&EfsStorage::new("probe", spec)).pop()
    }
}
