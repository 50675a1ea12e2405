//! Why a read or a write did not succeed.

use std::fmt;

use serde::Serialize;

/// Present (`Ok(Some)`), absent (`Ok(None)` or an empty list), or unknown with its cause (`Err`).
pub type Observed<T> = Result<T, Fault>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Fault {
    pub kind: FaultKind,
    /// As a policy would grant it: `iam:CreateRole`, or `create storageclasses` in Kubernetes.
    pub action: String,
    /// The service's own error code, or empty.
    pub code: String,
    /// The service's words, less whatever changes from try to try: request ids, session names,
    /// encoded authorisation messages, times and ports.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum FaultKind {
    /// The source does not hold this fact yet.
    Unread,
    /// Asked to slow down. The throughput cool-down is not this, but `Refused`.
    Throttled,
    /// No answer, a time-out or a server error.
    Unavailable,
    /// The world was not as it was read, or is still catching up: it exists already, it is in
    /// another state, it is still in use, or the write's precondition failed.
    Outdated,
    Denied,
    /// No credentials, or ones that are expired or unknown.
    Credentials,
    Quota,
    /// Understood and rejected. The same request will be rejected again.
    Refused,
}

impl Fault {
    pub fn new(kind: FaultKind, action: &str, code: &str, message: &str) -> Self {
        Self {
            kind,
            action: action.to_owned(),
            code: code.to_owned(),
            message: message.to_owned(),
        }
    }

    pub(crate) fn unread() -> Self {
        Self::new(FaultKind::Unread, "", "", "")
    }

    pub fn is_from_aws(&self) -> bool {
        self.action.contains(':')
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [&self.action, &self.code, &self.message];
        let said: Vec<&str> = parts
            .into_iter()
            .map(String::as_str)
            .filter(|part| !part.is_empty())
            .collect();
        f.write_str(said.join(": ").trim_end_matches('.'))
    }
}

impl std::error::Error for Fault {}
