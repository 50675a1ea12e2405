//! Whether the controller's role allows its calls. IAM's own simulator judges, so hand-written
//! policies and boundaries count as they really do.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::iam::arn::driver_policy_arn;
use crate::iam::document;
use crate::model::facts::{Account, Class, Decision, Evaluation, Role, Tags};
use crate::model::names::DRIVER_TAG;
use crate::model::words::{list, quoted};
use crate::parts::classes::meaning::is_cross_account;
use serde_json::{Value, json};

use super::controller::extra_tags;
use super::exam::Exam;
use super::report::{Checked, Findings};
use super::trust::role_name;
use super::{Cause, classes, trust};

const CREATE: &str = "elasticfilesystem:CreateAccessPoint";
const TAG: &str = "elasticfilesystem:TagResource";
const DELETE: &str = "elasticfilesystem:DeleteAccessPoint";
const READS: [&str; 2] = [
    "elasticfilesystem:DescribeAccessPoints",
    "elasticfilesystem:DescribeFileSystems",
];

/// The classes that the controller serves with its own role, each with its file system.
pub fn served<'a>(all: &[&'a Class]) -> Vec<(&'a Class, &'a str)> {
    (all.iter().filter(|class| !is_cross_account(class)))
        .filter_map(|class| Some((*class, classes::file_system_id(class)?)))
        .collect()
}

pub fn check(
    exam: &Exam<'_>,
    found: &mut Findings,
    arn: &str,
    served: &[(&Class, &str)],
) -> Checked {
    for (class, id) in served {
        match classes::sends_tags(class) {
            true => check_calls(exam, found, arn, id)?,
            false => check_untagged(exam, found, arn, class, id)?,
        }
    }
    Ok(())
}

/// For a class that sends tags, as all do by default.
pub fn check_calls(exam: &Exam<'_>, found: &mut Findings, arn: &str, id: &str) -> Checked {
    let Some(simulator) = Simulator::of(exam, arn, id)? else {
        return Ok(());
    };
    let (name, extra) = (role_name(arn), extra_tags(exam)?);
    let all: Tags = extra.clone().into_iter().chain(own_tag()).collect();
    let asked = [
        simulator.refusals(&READS, &Tags::new()),
        simulator.refusals(&[CREATE, TAG], &all),
        simulator.refusals(&[DELETE], &all),
    ];
    let [reads, mut creation, deletion] = asked.map(|it| found.known(it).unwrap_or_default());
    if !creation.is_empty() && !extra.is_empty() {
        creation = simulator.refusals(&[CREATE, TAG], &own_tag())?;
        if creation.is_empty() {
            found.fault(
                Cause::DriverTagsRefused,
                format!("The controller's --tags adds {} to each access point, which the role {name} may not do, so no claim can bind.", list(extra.keys())),
                format!("Remove controller.tags from the driver's values, or run {}", allow_tags(name, &all)),
            );
        }
    }
    simulator.report(found, [reads, creation, deletion].concat());
    Ok(())
}

/// For a class with `enableTagging: "false"`.
pub fn check_untagged(
    exam: &Exam<'_>,
    found: &mut Findings,
    arn: &str,
    class: &Class,
    id: &str,
) -> Checked {
    let Some(simulator) = Simulator::of(exam, arn, id)? else {
        return Ok(());
    };
    let none = Tags::new();
    if extra_tags(exam)?.is_empty() && simulator.refusals(&[CREATE], &none)?.is_empty() {
        let refused = [
            simulator.refusals(&READS, &none)?,
            simulator.refusals(&[DELETE], &none)?,
        ];
        simulator.report(found, refused.concat());
    } else {
        found.fault(
            Cause::DriverTagsRefused,
            format!("The class {} turns enableTagging off, but the role {} or the controller's --tags demands tags, so no claim can bind.", class.name, role_name(arn)),
            classes::edit(class, "Remove enableTagging"),
        );
    }
    Ok(())
}

fn own_tag() -> Tags {
    [(DRIVER_TAG.to_owned(), "true".to_owned())].into()
}

fn allow_tags(role: &str, tags: &Tags) -> String {
    // In a policy, `${$}` is a dollar sign that begins no variable.
    let keys: Vec<String> = tags.keys().map(|key| key.replace('$', "${$}")).collect();
    let statement = |action| {
        json!({
            "Effect": "Allow", "Action": action, "Resource": "*",
            "Condition": {
                "ForAllValues:StringEquals": {"aws:TagKeys": keys},
                "StringEquals": {format!("aws:RequestTag/{DRIVER_TAG}"): "true"},
            },
        })
    };
    // Without its condition, the role could tag any access point as the driver's, and delete it.
    let mut on_creation = statement(TAG);
    on_creation["Condition"]["StringEquals"]["elasticfilesystem:CreateAction"] =
        "CreateAccessPoint".into();
    let policy = document::document(vec![statement(CREATE), on_creation]);
    format!(
        "`aws iam put-role-policy --role-name {role} --policy-name efs-csi-extra-tags --policy-document {}`",
        quoted(&policy)
    )
}

struct Simulator<'a> {
    exam: &'a Exam<'a>,
    account: Arc<Account>,
    role: Role,
    file_system_id: &'a str,
}

fn is_resource_tag(key: &str) -> bool {
    key.to_ascii_lowercase().starts_with("aws:resourcetag/")
}

/// Whether the question holds a key whenever the real call does. IAM lists the missing keys of
/// unrelated statements too, so only the other keys cast doubt on a refusal.
fn is_foreseen(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    let is_of_tags =
        is_resource_tag(&key) || key.starts_with("aws:requesttag/") || key == "aws:tagkeys";
    is_of_tags || !key.starts_with("aws:")
}

impl<'a> Simulator<'a> {
    fn of(exam: &'a Exam<'a>, arn: &str, file_system_id: &'a str) -> Checked<Option<Self>> {
        let (role, account) = (trust::role(exam, arn)?, exam.world.account()?);
        Ok(role.map(|role| Self {
            exam,
            account,
            role,
            file_system_id,
        }))
    }

    /// Which of these calls, about an access point with these tags, the role may not make.
    fn refusals(&self, actions: &[&str], tags: &Tags) -> Checked<Vec<Evaluation>> {
        let (Account { id, partition }, region) = (&*self.account, &self.exam.settings.region);
        let mut context = json!({
            "aws:RequestedRegion": region, "aws:ResourceAccount": id, "aws:SecureTransport": "true",
            "aws:PrincipalAccount": id, "aws:PrincipalArn": self.role.arn,
        });
        let is_deletion = actions == [DELETE];
        let resource = match is_deletion {
            true => "access-point/fsap-0123456789abcdef0".to_owned(),
            false => format!("file-system/{}", self.file_system_id),
        };
        if actions.contains(&TAG) {
            context["elasticfilesystem:CreateAction"] = "CreateAccessPoint".into();
        }
        for (key, value) in tags {
            if is_deletion {
                context[format!("aws:ResourceTag/{key}")] = json!(value);
            } else {
                context[format!("aws:RequestTag/{key}")] = json!(value);
                context["aws:TagKeys"] = json!(Vec::from_iter(tags.keys()));
            }
        }
        let resource = format!("arn:{partition}:elasticfilesystem:{region}:{id}:{resource}");
        let ask = |context: &Value| {
            let all = (self.exam.world).evaluations(
                &self.role.arn,
                &actions.join(","),
                &resource,
                &context.to_string(),
            )?;
            let refused = all.iter().filter(|it| it.decision != Decision::Allowed);
            Checked::Ok(Vec::from_iter(refused.cloned()))
        };
        let refused = ask(&context)?;
        let tests_tags = |it: &Evaluation| it.missing_keys.iter().any(|key| is_resource_tag(key));
        if !refused.iter().any(tests_tags) {
            return Ok(refused);
        }
        // The real call carries its resource's tags, and so is sure to lack any other.
        if !is_deletion {
            let file_system = self.exam.world.file_system(self.file_system_id)?;
            for (key, value) in file_system.iter().flat_map(|it| &it.tags) {
                context[format!("aws:ResourceTag/{key}")] = json!(value);
            }
        }
        ask(&context)
    }

    fn report(&self, found: &mut Findings, refused: Vec<Evaluation>) {
        let name = role_name(&self.role.arn);
        let stops_claims = refused.iter().any(|it| it.action != DELETE);
        let mut by_cure: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for Evaluation {
            action,
            decision,
            missing_keys,
        } in refused
        {
            let unknown = list(missing_keys.iter().filter(|key| !is_foreseen(key)));
            match self.cure(decision) {
                Some(cure) if unknown.is_empty() => by_cure.entry(cure).or_default().push(action),
                Some(_) => found.doubt(
                    format!("The role {name} may not {action}, unless its conditions on {unknown} allow that."),
                    "Read its policies' conditions.",
                ),
                None => found.doubt(
                    format!("IAM's simulator says that the organisation forbids {action}, but it misjudges policies that have conditions."),
                    "If claims fail with Access Denied, have the service control policy allow that.",
                ),
            }
        }
        for (cure, actions) in by_cure {
            let refusal = format!("The role {name} may not {}", list(actions));
            match stops_claims {
                true => found.fault(
                    Cause::RoleLacksPermission,
                    format!("{refusal}, which the driver needs."),
                    cure,
                ),
                false => found.warn(
                    Cause::RoleLacksPermission,
                    format!("{refusal}, so the volumes of deleted claims stay."),
                    cure,
                ),
            }
        }
    }

    fn cure(&self, decision: Decision) -> Option<String> {
        let name = role_name(&self.role.arn);
        Some(match decision {
            Decision::Allowed | Decision::DeniedByOrganization => return None,
            Decision::NotGranted => format!(
                "`aws iam attach-role-policy --role-name {name} --policy-arn {}`",
                driver_policy_arn(&self.account.partition)
            ),
            Decision::DeniedByStatement => format!(
                "Remove the Deny from its boundary, or from a policy that `aws iam list-role-policies --role-name {name}` or `aws iam list-attached-role-policies --role-name {name}` lists."
            ),
            Decision::OutsideBoundary => format!(
                "Allow that in its permissions boundary, {}.",
                self.role
                    .permissions_boundary
                    .as_deref()
                    .unwrap_or_default()
            ),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::Verdict;
    use super::super::tests::findings_of;
    use super::*;
    use crate::model::Fact;

    #[test]
    fn only_a_sure_refusal_of_what_claims_need_is_a_fault() {
        for (action, decision, key, expected) in [
            (
                TAG,
                Decision::NotGranted,
                "aws:ResourceTag/efs.csi.aws.com/cluster",
                Verdict::Fault,
            ),
            (TAG, Decision::OutsideBoundary, "s3:prefix", Verdict::Fault),
            (
                TAG,
                Decision::NotGranted,
                "aws:SourceVpce",
                Verdict::Unknown,
            ),
            (
                TAG,
                Decision::DeniedByOrganization,
                "aws:TagKeys",
                Verdict::Unknown,
            ),
            (
                DELETE,
                Decision::DeniedByStatement,
                "aws:TagKeys",
                Verdict::Warning,
            ),
        ] {
            let evaluation = Evaluation {
                action: action.into(),
                decision,
                missing_keys: vec![key.into()],
            };
            let account = Account {
                id: "1".into(),
                partition: "aws".into(),
            };
            let facts = vec![
                Fact::Account(account.into()),
                Fact::Role(Some(Role::default()).into()),
                Fact::DriverPods(Arc::default()),
                Fact::FileSystem(Arc::default()),
                Fact::Evaluations(vec![evaluation].into()),
            ];
            let found = findings_of(facts, |exam, found| {
                check_calls(exam, found, "arn:aws:iam::1:role/a", "fs-1")
            });
            assert_eq!(
                Vec::from_iter(found.iter().map(|it| it.verdict)),
                [expected],
                "{decision:?} {key}"
            );
        }
    }
}
