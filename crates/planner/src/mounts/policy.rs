//! What a file system's policy lets an NFS client do.

use std::cell::RefCell;
use std::collections::BTreeMap;

use serde_json::Value;

use super::{Answer, Client};
use crate::iam::document;
use crate::iam::document::Meaning;
use crate::iam::evaluation::{Caller, Request};
use crate::model::facts::{FileSystem, Tags};

pub(super) const TLS_KEY: &str = "aws:securetransport";
pub(super) const MOUNT_TARGET_KEY: &str = "elasticfilesystem:accessedviamounttarget";
pub(super) const ACCESS_POINT_KEY: &str = "elasticfilesystem:accesspointarn";

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rights {
    pub mount: Answer,
    pub write: Answer,
    pub root: Answer,
}

#[derive(Clone, Debug)]
pub struct Policy {
    /// Empty without a policy, which lets every client do anything. `None` if it cannot be read.
    pub(super) statements: Option<Vec<Meaning>>,
    /// `None` for a file system that is still to be made.
    arn: Option<String>,
    /// Whether it may treat one access point unlike another.
    tells_access_points_apart: bool,
    /// Thousands of volumes are the same few clients to most policies.
    judged: RefCell<BTreeMap<Client, Rights>>,
}

impl Policy {
    pub fn stored(file_system: &FileSystem, text: Option<&str>) -> Self {
        let statements = text.map_or(Some(Vec::new()), document::statements);
        let mut policy = Self::of(file_system, statements.as_deref().unwrap_or_default());
        policy.statements.take_if(|_| statements.is_none());
        policy
    }

    pub fn of(file_system: &FileSystem, statements: &[Value]) -> Self {
        let statements = document::meanings(statements, Some(&file_system.arn));
        let is_particular = |pattern: &str| {
            let id = pattern.rsplit(['/', ':']).next().unwrap_or_default();
            !matches!(id, "*" | "fsap-*" | "true" | "false")
        };
        let tells_access_points_apart = access_point_patterns(&statements).any(is_particular);
        Self {
            tells_access_points_apart,
            statements: Some(statements),
            arn: Some(file_system.arn.clone()).filter(|arn| !arn.is_empty()),
            judged: RefCell::default(),
        }
    }

    pub fn rights(&self, client: &Client) -> Rights {
        let mut alike = client.clone();
        if let Some(id) = alike
            .access_point
            .as_mut()
            .filter(|_| !self.tells_access_points_apart)
        {
            id.clear();
        }
        *self.judged.borrow_mut().entry(alike).or_insert_with(|| {
            let mount = self.allows(client, "ClientMount");
            Rights {
                mount,
                write: self.allows(client, "ClientWrite").min(mount),
                root: self.allows(client, "ClientRootAccess").min(mount),
            }
        })
    }

    /// Whether a client might lose the rights to mount, to write and to act as root, in that order.
    pub fn losses(&self, after: &Self, client: &Client) -> [bool; 3] {
        let (old, new) = (self.rights(client), after.rights(client));
        [
            ("ClientMount", old.mount, new.mount),
            ("ClientWrite", old.write, new.write),
            ("ClientRootAccess", old.root, new.root),
        ]
        .map(|(action, old, new)| match (old, new) {
            (Answer::Unknown, Answer::Unknown) => self.might_narrow(after, client, action),
            _ => new < old,
        })
    }

    /// Whether an Allow goes, or a Deny comes, that might be the one that decides.
    fn might_narrow(&self, after: &Self, client: &Client, action: &str) -> bool {
        let request = self.request(client, action);
        let [old, new] = [self, after].map(|it| it.statements.as_deref().unwrap_or_default());
        !(request.implies("Allow", old, new) && request.implies("Deny", new, old))
    }

    /// Whether a statement with this effect surely applies to an action such as `ClientMount`.
    pub fn has_statement(&self, effect: &str, client: &Client, action: &str) -> bool {
        let statements = self.statements.as_deref().unwrap_or_default();
        self.request(client, action).meets_any(effect, statements) == Some(true)
    }

    fn allows(&self, client: &Client, action: &str) -> Answer {
        match self.statements.as_deref() {
            None => Answer::Unknown,
            Some([]) => Answer::Yes,
            Some(statements) => self
                .request(client, action)
                .is_allowed_by(statements)
                .into(),
        }
    }

    fn request(&self, client: &Client, action: &str) -> Request<'_> {
        let mut context = Tags::from([
            (TLS_KEY.to_owned(), client.tls.to_string()),
            (MOUNT_TARGET_KEY.to_owned(), true.to_string()),
        ]);
        let access_point = client.access_point.as_ref().zip(self.arn.as_ref());
        context.extend(access_point.map(|(id, arn)| {
            (
                ACCESS_POINT_KEY.to_owned(),
                crate::iam::arn::access_point_arn(arn, id),
            )
        }));
        Request {
            caller: if client.iam {
                Caller::Unknown
            } else {
                Caller::Anonymous
            },
            action: format!("elasticfilesystem:{}", action.to_lowercase()),
            resource: self.arn.as_deref(),
            context,
            lacks: match (&client.access_point, client.iam) {
                (None, false) => |key| key == ACCESS_POINT_KEY || is_of_signer(key),
                (None, true) => |key| key == ACCESS_POINT_KEY,
                (Some(_), false) => is_of_signer,
                (Some(_), true) => |_| false,
            },
        }
    }
}

/// Whether only a request that is signed has this key.
fn is_of_signer(key: &str) -> bool {
    let keys = [
        "aws:principalarn",
        "aws:principalorg",
        "aws:principaltag/",
        "aws:username",
    ];
    keys.iter().any(|it| key.starts_with(it))
}

/// What the statements compare an access point's ARN with.
pub(super) fn access_point_patterns(statements: &[Meaning]) -> impl Iterator<Item = &str> {
    let elements = statements.iter().flatten();
    let conditions =
        elements.filter(|(path, _)| path.last().is_some_and(|it| it == ACCESS_POINT_KEY));
    conditions
        .flat_map(|(_, values)| values)
        .map(String::as_str)
}
