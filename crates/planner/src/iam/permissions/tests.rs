use super::*;
use crate::model::DriverIdentity;

const MANAGED_POLICY_LIMIT: usize = 6144;
const INLINE_POLICY_LIMIT: usize = 10_240;
const ISSUER: &str =
    "https://oidc.eks.ap-southeast-2.amazonaws.com/id/0123456789ABCDEF0123456789ABCDEF";
const WITH_A_ROLE: [DriverIdentity; 2] = [DriverIdentity::Irsa, DriverIdentity::PodIdentity];

fn policy(settings: &Settings, partition: &str) -> Policy {
    let account = Account {
        id: "123456789012".to_owned(),
        partition: partition.to_owned(),
    };
    operator_policy(settings, &account, Some(ISSUER))
}

#[test]
fn it_fits_a_role_with_the_longest_names() {
    for driver_identity in WITH_A_ROLE {
        let boundary = format!(
            "arn:aws-us-gov:iam::123456789012:policy/{}",
            "b".repeat(128)
        );
        let settings = Settings {
            driver_identity,
            role_path: format!("/{}/", "p".repeat(510)),
            permissions_boundary: Some(boundary),
            vpc_id: Some("vpc-0123456789abcdef0".to_owned()),
            ..Settings::new(&"c".repeat(100), "ap-southeast-2")
        };
        let size = policy(&settings, "aws-us-gov").text().len();
        assert!(size <= INLINE_POLICY_LIMIT, "{size}");
    }
}

#[test]
fn with_a_given_role_it_fits_a_managed_policy() {
    for driver_identity in WITH_A_ROLE {
        let settings = Settings {
            driver_identity,
            vpc_id: Some("vpc-0123456789abcdef0".to_owned()),
            driver_role_arn: Some("arn:aws:iam::123456789012:role/efs-csi-driver".to_owned()),
            ..Settings::new("production-eu", "ap-southeast-2")
        };
        let size = policy(&settings, "aws").text().len();
        assert!(size <= MANAGED_POLICY_LIMIT, "{size}");
    }
}

#[test]
fn without_a_role_to_manage_it_has_no_right_to_roles_or_providers() {
    let settings = Settings {
        driver_role_arn: Some("arn:aws:iam::123456789012:role/given".to_owned()),
        ..Settings::new("demo", "eu-west-1")
    };
    let statements = policy(&settings, "aws").statement;
    let actions = statements.iter().flat_map(|statement| &statement.action);
    let in_iam: Vec<_> = actions
        .filter(|action| action.starts_with("iam:"))
        .collect();
    assert_eq!(in_iam, ["iam:CreateServiceLinkedRole"]);
}

#[test]
fn every_arn_is_in_the_accounts_partition() {
    let text = policy(&Settings::new("demo", "cn-north-1"), "aws-cn").text();
    assert_eq!(
        text.matches("arn:").count(),
        text.matches("arn:aws-cn:").count()
    );
}
