use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rules::{self, keyed_by};
use crate::unset::{is_unset, or_default};
use crate::{DEFAULT_DIRECTORY_PERMS, NamespaceSelector, clean_path};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rules::directories::volume, transform = rules::frozen::volume)]
pub struct VolumeSpec {
    /// The volume's name within this object. Required.
    #[schemars(transform = rules::kubernetes::dns_label)]
    pub name: String,
    /// The directory, of up to 4 levels, which is created at the first mount. EFS never changes
    /// the owner of a directory that exists, so `/` needs `owner.uid: 0`. Immutable, except that a
    /// renamed volume with claims can be given its old path. Default: `/<name>`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = rules::directories::path)]
    pub path: Option<String>,
    /// The user of all access through this volume, whatever the client runs as, and the owner of
    /// the new directory. Immutable. Required.
    pub owner: VolumeOwner,
    /// The mode of the new directory, as three or four octal digits in quotes, such as `"750"`.
    /// The owner needs all of read, write and execute. Immutable. Default: `"700"`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = rules::directories::permissions)]
    pub directory_perms: Option<String>,
    /// The PersistentVolumeClaims to keep bound to this directory, one to a namespace. Default:
    /// none.
    #[serde(
        default,
        deserialize_with = "or_default",
        skip_serializing_if = "is_unset"
    )]
    #[schemars(length(max = 64), transform = keyed_by("namespace"))]
    pub claims: Vec<ClaimSpec>,
    /// Claims to keep in every namespace that a selector matches, now or later. In each namespace
    /// `claims` wins, and then the first entry that matches. A namespace that stops matching loses
    /// its claim once no pod uses it. Default: none.
    #[serde(
        default,
        deserialize_with = "or_default",
        skip_serializing_if = "is_unset"
    )]
    #[schemars(length(max = 16))]
    pub selected_claims: Vec<SelectedClaimSpec>,
}

impl VolumeSpec {
    pub fn path(&self) -> String {
        clean_path(self.path.as_deref().unwrap_or(&self.name))
    }

    pub fn has_claims(&self) -> bool {
        !self.claims.is_empty() || !self.selected_claims.is_empty()
    }

    /// The claim that `selectedClaims` gives a namespace with these labels.
    pub fn selected_claim(
        &self,
        namespace: &str,
        labels: &BTreeMap<String, String>,
    ) -> Option<ClaimSpec> {
        let mut entries = self.selected_claims.iter();
        let entry = entries.find(|it| it.namespace_selector.selects(labels))?;
        let is_listed = self.claims.iter().any(|it| it.namespace == namespace);
        (!is_listed).then(|| ClaimSpec {
            namespace: namespace.to_owned(),
            name: entry.name.clone(),
            read_only: entry.read_only,
        })
    }

    pub fn directory_perms(&self) -> &str {
        self.directory_perms
            .as_deref()
            .unwrap_or(DEFAULT_DIRECTORY_PERMS)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VolumeOwner {
    /// The user id, from 0 to 4294967295. Required.
    pub uid: u32,
    /// The group id, from 0 to 4294967295. Required.
    pub gid: u32,
    /// Further groups of that user. Default: none.
    #[serde(
        default,
        deserialize_with = "or_default",
        skip_serializing_if = "is_unset"
    )]
    #[schemars(length(max = 16))]
    pub secondary_gids: Vec<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClaimSpec {
    /// The claim's namespace. The claim appears once the namespace exists. Required.
    #[schemars(transform = rules::kubernetes::dns_label)]
    pub namespace: String,
    /// The claim's name. Required.
    #[schemars(transform = rules::kubernetes::subdomain)]
    pub name: String,
    /// Whether pods mount it read-only. Default: `false`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_only: Option<bool>,
}

impl ClaimSpec {
    pub fn read_only(&self) -> bool {
        self.read_only.unwrap_or(false)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SelectedClaimSpec {
    /// The claim's name in each namespace. Required.
    #[schemars(transform = rules::kubernetes::subdomain)]
    pub name: String,
    /// The namespaces that get the claim. It may not be empty. Required.
    #[schemars(transform = rules::kubernetes::narrow_selector)]
    pub namespace_selector: NamespaceSelector,
    /// Whether pods mount it read-only. Default: `false`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_only: Option<bool>,
}
