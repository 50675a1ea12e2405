//! Amazon Resource Names.

use crate::model::facts::Account;
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arn<'a> {
    pub partition: &'a str,
    pub service: &'a str,
    pub region: &'a str,
    pub account: &'a str,
    /// It may hold further colons.
    pub resource: &'a str,
}

impl<'a> Arn<'a> {
    /// Takes the fields as they stand: whoever uses one judges it.
    pub fn parse(text: &'a str) -> Option<Self> {
        let mut fields = text.strip_prefix("arn:")?.splitn(5, ':');
        Some(Self {
            partition: fields.next()?,
            service: fields.next()?,
            region: fields.next()?,
            account: fields.next()?,
            resource: fields.next()?,
        })
    }

    /// IAM is global, so its ARNs have no region.
    pub fn parse_iam(text: &'a str) -> Option<Self> {
        Self::parse(text).filter(|arn| arn.service == "iam" && arn.region.is_empty())
    }

    /// The rest of a resource such as `file-system/fs-1`, if it is of that kind.
    pub fn id_of(&self, kind: &str) -> Option<&'a str> {
        self.resource.strip_prefix(kind)?.strip_prefix('/')
    }

    /// Without the role's path, and only if IAM would take it.
    pub fn role_name(&self) -> Option<&'a str> {
        let name = self.id_of("role")?.rsplit('/').next()?;
        let is_legal = |c: char| c.is_ascii_alphanumeric() || "_+=,.@-".contains(c);
        ((1..=64).contains(&name.len()) && name.chars().all(is_legal)).then_some(name)
    }
}

pub fn role_arn(Account { id, partition }: &Account, path: &str, name: &str) -> String {
    format!("arn:{partition}:iam::{id}:role{path}{name}")
}

pub fn file_system_arn(
    Account { id, partition }: &Account,
    region: &str,
    file_system_id: &str,
) -> String {
    format!("arn:{partition}:elasticfilesystem:{region}:{id}:file-system/{file_system_id}")
}

pub fn driver_policy_arn(partition: &str) -> String {
    format!("arn:{partition}:iam::aws:policy/service-role/AmazonEFSCSIDriverPolicy")
}

/// `id` may be a pattern.
pub fn access_point_arn(file_system_arn: &str, id: &str) -> String {
    let start = file_system_arn
        .rsplit_once(':')
        .map_or("", |(start, _)| start);
    format!("{start}:access-point/{id}")
}

/// The name by which clients mount a file system, from its ARN.
pub fn dns_name(file_system_arn: &str) -> Option<String> {
    let arn = Arn::parse(file_system_arn)?;
    let domain = match arn.partition {
        "aws-cn" => "amazonaws.com.cn",
        "aws-eusc" => "amazonaws.eu",
        "aws-iso" => "c2s.ic.gov",
        "aws-iso-b" => "sc2s.sgov.gov",
        "aws-iso-e" => "cloud.adc-e.uk",
        "aws-iso-f" => "csp.hci.ic.gov",
        _ => "amazonaws.com",
    };
    let id = arn.id_of("file-system")?;
    Some(format!("{id}.efs.{}.{domain}", arn.region))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_field_comes_back(fields in proptest::array::uniform4("[a-z0-9*é-]{0,4}"), resource in "[a-z:/é]{0,9}") {
            let [partition, service, region, account] = &fields;
            let start = format!("arn:{}", fields.join(":"));
            let text = format!("{start}:{resource}");
            let expected = Arn { partition, service, region, account, resource: &resource };
            prop_assert_eq!(Arn::parse(&text), Some(expected));
            prop_assert_eq!(Arn::parse(&start), None);
            prop_assert_eq!(Arn::parse(&text[1..]), None);
        }

        #[test]
        fn only_a_legal_name_of_a_role_comes_out(path in "(/[a-z]{1,4}){0,2}", name in "[a-zA-Z0-9_+=,.@-]{1,64}", stray in "[ :;$'`é\n]") {
            let read = |text: &str| Arn::parse_iam(text)?.role_name().map(str::to_owned);
            let arn = format!("arn:aws:iam::1:role{path}/{name}");
            prop_assert_eq!(read(&arn), Some(name));
            for spoilt in [
                format!("{arn}{stray}"),
                arn.replace(":role", ":roles"),
                arn.replace(":iam::", ":sts::"),
                arn.replace(":iam::", ":iam:eu-west-1:"),
            ] {
                prop_assert_eq!(read(&spoilt), None);
            }
        }
    }
}
