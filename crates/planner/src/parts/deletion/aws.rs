//! Removing what an object has in AWS. Only what carries our tags is touched.

use efs_operator_crd::DeletionPolicy;

use super::group;
use crate::model::facts::State;
use crate::model::{AwsRead, AwsStep, KubeStep};
use crate::parts::context::Context;
use crate::parts::file_system::end_replication;
use crate::parts::part::Part;
use crate::parts::target::Target;
use crate::parts::volumes;
use crate::status::{Problem, Reason};

/// Access points, mount targets and replication: all that would stop the file system from going.
pub fn remove_attachments(
    cx: &Context<'_>,
    part: &mut Part<'_>,
    target: &Target,
) -> Result<(), Problem> {
    let file_system_id = || target.id().to_owned();
    let (access_points, mount_targets) = (target.access_points(cx), target.mount_targets(cx));
    for found in volumes::own_access_points(cx, &access_points?) {
        if found.state.is_busy() {
            part.wait(
                finishing(found.state, "the access points"),
                AwsRead::AccessPoints {
                    file_system_id: file_system_id(),
                },
            );
        } else {
            part.require(
                AwsStep::DeleteAccessPoint {
                    file_system_id: file_system_id(),
                    access_point_id: found.id.clone(),
                },
                None,
            );
        }
    }
    if !target.ours {
        return Ok(());
    }
    for found in mount_targets? {
        if found.state.is_busy() {
            part.wait(
                finishing(found.state, "the mount targets"),
                AwsRead::MountTargets {
                    file_system_id: file_system_id(),
                },
            );
        } else {
            part.require(
                AwsStep::DeleteMountTarget {
                    file_system_id: file_system_id(),
                    mount_target_id: found.id,
                },
                None,
            );
        }
    }
    if cx.spec.deletion_policy() == DeletionPolicy::Delete
        && let Some(replication) = &*cx.world.replication(target.id())?
    {
        end_replication(part, target, replication);
    }
    Ok(())
}

pub fn remove_file_system_and_group(
    cx: &Context<'_>,
    part: &mut Part<'_>,
    target: Option<&Target>,
) -> Result<(), Problem> {
    match target {
        Some(target) if target.ours && cx.spec.deletion_policy() == DeletionPolicy::Delete => {
            let (id, state) = (target.id().to_owned(), target.file_system.state);
            if state.is_busy() {
                part.wait(finishing(state, &id), AwsRead::FileSystem { id });
            } else if *cx.world.any_record(&id)? {
                // Afterwards, nothing would tell this deletion from a loss.
                part.require(KubeStep::DeleteRecords { file_system_id: id }, None);
            } else {
                part.require(AwsStep::DeleteFileSystem { file_system_id: id }, None);
            }
        }
        Some(target) => {
            let why = if target.ours {
                "as deletionPolicy says"
            } else {
                "since it is borrowed"
            };
            part.notice("FileSystemKept", format!("{} is kept, {why}.", target.id()));
        }
        None => {}
    }
    group::remove(cx, part, target)
}

fn finishing(state: State, what: &str) -> Problem {
    Problem::working(
        Reason::Deleting,
        format!("AWS is {} {what}.", state.as_str()),
    )
}
