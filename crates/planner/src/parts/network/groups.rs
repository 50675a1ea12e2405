//! The security groups that the mount targets are to have.

use std::collections::BTreeSet;

use crate::model::facts::{Rule, SecurityGroup};
use crate::parts::part::{Gate, NEW_GROUP};

#[derive(Default)]
pub struct Groups {
    /// Our group, if it exists, whether or not it is still wanted.
    pub own: Option<SecurityGroup>,
    /// The rules that our group is getting, if it is wanted.
    pub own_rules: Option<BTreeSet<Rule>>,
    /// What every mount target should have. Empty on a borrowed file system.
    pub wanted: BTreeSet<String>,
    /// What creating a mount target waits for.
    pub create_gate: Gate<'static>,
    /// What taking a rule or a group away waits for.
    pub removal_gate: Gate<'static>,
    /// AWS has refused a new rule, so that wait may be long.
    pub is_refused: bool,
    /// So `own_rules` may lack what the nodes need.
    pub are_nodes_unread: bool,
}

impl Groups {
    pub fn own_id(&self) -> &str {
        self.own.as_ref().map_or(NEW_GROUP, |own| &own.id)
    }

    /// The rules that our group has now.
    pub fn present_rules(&self) -> BTreeSet<Rule> {
        self.own
            .as_ref()
            .map(|own| own.ingress.clone())
            .unwrap_or_default()
    }
}
