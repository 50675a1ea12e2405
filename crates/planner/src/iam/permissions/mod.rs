//! The operator's own IAM policy. `docs/security.md` says what it allows and what it cannot prevent.

mod driver;
mod scope;
mod statement;
mod storage;
#[cfg(test)]
mod tests;

use serde::Serialize;
use statement::{Statement, merged};

use crate::model::Settings;
use crate::model::facts::Account;
use scope::Scope;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Policy {
    version: &'static str,
    statement: Vec<Statement>,
}

impl Policy {
    /// On one line, as it is sent to IAM.
    pub fn text(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}

/// All that the operator needs with these settings, whatever its objects ask for. `issuer` counts
/// only if the operator keeps the driver's OIDC provider. Set `vpc_id` wherever it is known, flag or
/// not: it confines the rights in EC2.
pub fn operator_policy(settings: &Settings, account: &Account, issuer: Option<&str>) -> Policy {
    let scope = Scope { settings, account };
    let mut statements = [scope.reads(), scope.file_systems(), scope.network()].concat();
    if settings.manages_role() {
        statements.extend(scope.driver_role());
    }
    if let Some(issuer) = issuer.filter(|_| settings.manages_provider()) {
        statements.extend(scope.provider(issuer));
    }
    statements.extend(scope.eks());
    Policy {
        version: "2012-10-17",
        statement: merged(statements),
    }
}
