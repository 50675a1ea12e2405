//! Which role `bootstrap` makes for the operator, and what it must look up first.

use super::role::{Identity, OperatorRole};
use efs_operator_planner::model::facts::Account;
use efs_operator_planner::model::{DriverIdentity, Settings};

#[derive(Clone, Copy, Debug)]
pub struct Needs {
    /// Whether the cluster must be one of EKS.
    pub eks: bool,
    /// Whether the role or its policy names the cluster's OIDC issuer.
    pub issuer: bool,
    irsa: bool,
}

impl Needs {
    /// Unless told, the operator gets its role as the driver does.
    pub fn of(settings: &Settings, wants_irsa: Option<bool>, installs_driver: bool) -> Self {
        let irsa = wants_irsa.unwrap_or(settings.driver_identity != DriverIdentity::PodIdentity);
        let is_described = settings.vpc_id.is_some() && settings.oidc_issuer.is_some();
        Self {
            eks: !is_described || !irsa || installs_driver,
            issuer: irsa || settings.manages_provider(),
            irsa,
        }
    }

    pub fn role(
        self,
        settings: &Settings,
        account: &Account,
        issuer: Option<&str>,
        namespace: &str,
    ) -> OperatorRole {
        let identity = match issuer.filter(|_| self.irsa) {
            Some(issuer) => Identity::irsa(account, issuer),
            None => Identity::PodIdentity,
        };
        OperatorRole::new(settings, account, issuer, identity, namespace)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_described_cluster_needs_eks_only_for_pod_identity_or_the_add_on() {
        use DriverIdentity::{Irsa, PodIdentity};
        for (driver_identity, wants_irsa, installs_driver, eks_and_issuer) in [
            (Irsa, None, false, (false, true)),
            (Irsa, None, true, (true, true)),
            (Irsa, Some(false), false, (true, true)),
            (PodIdentity, None, false, (true, false)),
            (DriverIdentity::None, None, false, (false, true)),
        ] {
            let settings = Settings {
                vpc_id: Some("vpc-1".to_owned()),
                oidc_issuer: Some("https://issuer.example".to_owned()),
                driver_identity,
                ..Settings::new("demo", "eu-west-1")
            };
            let needs = Needs::of(&settings, wants_irsa, installs_driver);
            assert_eq!((needs.eks, needs.issuer), eks_and_issuer, "{needs:?}");
        }
        assert!(Needs::of(&Settings::new("demo", "eu-west-1"), None, false).eks);
    }
}
