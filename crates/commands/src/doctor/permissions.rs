//! Whether the controller's role allows its calls. IAM's own simulator judges, so hand-written
//! policies and boundaries count as they really do.

use std::collections::BTreeMap;

use efs_operator_planner::iam::arn::driver_policy_arn;
use efs_operator_planner::iam::document;
use efs_operator_planner::model::facts::{Account, Class, Decision, Role, Tags};
use efs_operator_planner::model::names::DRIVER_TAG;
use efs_operator_planner::model::words::{list, quoted};
use serde_json::json;

use super::controller::extra_tags;
use super::exam::Exam;
use super::report::{Checked, Findings};
use super::trust::role_name;
use super::{Cause, classes, trust};

const CREATE: &str = "elasticfilesystem:CreateAccessPoint";
const TAG: &str = "elasticfilesystem:TagResource";
const DELETE: &str = "elasticfilesystem:DeleteAccessPoint";
const ACTIONS: [&str; 5] = [
    "elasticfilesystem:DescribeAccessPoints",
    "elasticfilesystem:DescribeFileSystems",
    CREATE,
    TAG,
    DELETE,
];

/// The classes that the controller serves with its own role, each with its file system.
pub fn served<'a>(all: &[&'a Class]) -> Vec<(&'a Class, &'a str)> {
    (all.iter().filter(|class| !classes::is_cross_account(class)))
        .filter_map(|class| Some((*class, classes::file_system_id(class)?)))
        .collect()
}

pub fn check(
    exam: &Exam<'_>,
    found: &mut Findings,
    arn: &str,
    served: &[(&Class, &str)],
) -> Checked {
    let Some(role) = &trust::role(exam, arn)? else {
        return Ok(());
    };
    let account = &*exam.world.account()?;
    let simulator = Simulator {
        exam,
        account,
        role,
    };
    let name = role_name(arn);
    let mut refused: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for (class, id) in served {
        let needed = ACTIONS
            .into_iter()
            .filter(|it| *it != TAG || classes::sends_tags(class));
        for action in needed {
            match found.known(simulator.decide(action, id, &own_tag())) {
                None => {}
                Some(Decision::Allowed) if matches!(action, CREATE | TAG) => {
                    let outcome = check_tags(&simulator, found, class, id, action);
                    found.known(outcome);
                }
                Some(Decision::DependsOn(keys)) => found.doubt(
                    format!("Whether {name} may {action} depends on {}.", list(keys)),
                    "Read its policies' conditions.",
                ),
                Some(decision) => {
                    if let Some(cure) = simulator.cure(&decision) {
                        refused.entry(cure).or_default().push(action);
                    }
                }
            }
        }
    }
    for (cure, actions) in refused {
        let message = format!(
            "The role {name} may not {}, which the driver needs.",
            list(actions)
        );
        found.fault(Cause::RoleLacksPermission, message, cure);
    }
    Ok(())
}

fn own_tag() -> Tags {
    [(DRIVER_TAG.to_owned(), "true".to_owned())].into()
}

/// Whether an action that is allowed with the driver's own tag still is with those that it sends.
fn check_tags(
    simulator: &Simulator<'_>,
    found: &mut Findings,
    class: &Class,
    id: &str,
    action: &str,
) -> Checked {
    let (name, extra) = (role_name(&simulator.role.arn), extra_tags(simulator.exam)?);
    let all: Tags = extra.clone().into_iter().chain(own_tag()).collect();
    if !classes::sends_tags(class) {
        if !extra.is_empty() || simulator.decide(action, id, &Tags::new())? != Decision::Allowed {
            found.fault(
                Cause::DriverTagsRefused,
                format!("The class {} turns enableTagging off, but the role {name} or the controller's --tags demands tags, so no claim can bind.", class.name),
                classes::edit(class, "Remove enableTagging"),
            );
        }
    } else if simulator.decide(action, id, &all)? != Decision::Allowed {
        found.fault(
            Cause::DriverTagsRefused,
            format!("The controller's --tags adds {} to each access point, which the role {name} may not do, so no claim can bind.", list(extra.keys())),
            format!("Remove controller.tags from the driver's values, or run {}", allow_tags(name, &all)),
        );
    }
    Ok(())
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
    account: &'a Account,
    role: &'a Role,
}

impl Simulator<'_> {
    /// For a call that the driver makes about an access point with these tags.
    fn decide(&self, action: &str, file_system_id: &str, tags: &Tags) -> Checked<Decision> {
        let (Account { id, partition }, region) = (self.account, &self.exam.settings.region);
        let mut context = json!({"aws:RequestedRegion": region});
        let mut resource = format!("file-system/{file_system_id}");
        if action == DELETE {
            resource = "access-point/fsap-0123456789abcdef0".to_owned();
        }
        if action == TAG {
            context["elasticfilesystem:CreateAction"] = "CreateAccessPoint".into();
        }
        for (key, value) in tags {
            match action {
                DELETE => context[format!("aws:ResourceTag/{key}")] = json!(value),
                CREATE | TAG => {
                    context[format!("aws:RequestTag/{key}")] = json!(value);
                    context["aws:TagKeys"] = json!(Vec::from_iter(tags.keys()));
                }
                _ => {}
            }
        }
        let resource = format!("arn:{partition}:elasticfilesystem:{region}:{id}:{resource}");
        let decision =
            (self.exam.world).decision(&self.role.arn, action, &resource, &context.to_string());
        Ok(decision?.as_ref().clone())
    }

    fn cure(&self, decision: &Decision) -> Option<String> {
        let name = role_name(&self.role.arn);
        Some(match decision {
            Decision::Allowed | Decision::DependsOn(_) => return None,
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
            Decision::DeniedByOrganization => {
                "Have the organisation's service control policy allow that.".to_owned()
            }
        })
    }
}
