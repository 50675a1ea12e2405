//! What a command asks of a Job, in its arguments, and what the Job answers, in its log.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Path;

/// No task follows a symbolic link or overwrites anything, and each may be cut off and run again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Task {
    /// Whether it is a directory.
    Check(Path),
    /// The directories in it.
    List(Path),
    Measure(Path),
    Remove(Path),
    /// Renames a directory, after removing what an earlier run left under the new name.
    SetAside {
        path: Path,
        to: Path,
    },
    /// Renames a directory, unless the new name is taken.
    Move {
        path: Path,
        to: Path,
    },
    /// Moves all that it holds to the root.
    Lift(Path),
    /// Moves a directory out of the recovery directory that AWS Backup has made since that time.
    Fetch {
        path: Path,
        since: Timestamp,
        to: Path,
    },
    /// Writes a file of this name, reads it back, and removes it.
    Probe(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Done,
    Missing,
    /// A symbolic link or a file is on the way.
    NotADirectory,
    Listed(Vec<String>),
    Measured {
        bytes: u64,
        files: u64,
    },
    Failed(String),
}

impl Task {
    /// Kubernetes would expand `$(NAME)` in an argument.
    pub fn to_argument(&self) -> String {
        serde_json::json!(self).to_string().replace('$', r"\u0024")
    }
}

impl Outcome {
    /// What is missing need not be moved or removed.
    pub fn is_done_or_needless(&self) -> bool {
        matches!(self, Self::Done | Self::Missing)
    }

    /// Why a task was not done.
    pub fn trouble(&self) -> &str {
        match self {
            Self::Missing => "it does not exist",
            Self::NotADirectory => "a symbolic link or a file is in its way",
            Self::Failed(why) => why,
            Self::Done | Self::Listed(_) | Self::Measured { .. } => {
                "the Job gave the wrong kind of answer"
            }
        }
    }
}
