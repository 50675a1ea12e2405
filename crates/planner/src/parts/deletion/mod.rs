//! Deleting an object. Each stage starts only when those before it are seen to be done.

mod aws;
mod group;
mod unused;
mod users;

use efs_operator_crd::DeletionPolicy;

use super::context::Context;
use super::part::Part;
use super::target::Target;
use super::{classes, driver, file_system, volumes};
use crate::model::{KubeStep, timing};
use crate::status::{Problem, Reason};

type Stage<'a> = &'a dyn Fn(&mut Part<'_>) -> Result<(), Problem>;

pub fn plan<'a>(cx: &Context<'_>, mut part: Part<'a>) -> Part<'a> {
    if !cx.has_finalizer() {
        return part;
    }
    if cx.spec.observe_only() {
        part.stall(
            Reason::ObserveOnly,
            "observeOnly holds the deletion. Unset it to let the deletion go ahead.".to_owned(),
        );
        return part;
    }
    part.section(|part| clean_up(cx, part));
    if part.is_clear() {
        part.require(
            KubeStep::RemoveFinalizer {
                storage: cx.name.to_owned(),
                version: cx.version(),
            },
            None,
        );
    }
    part
}

fn clean_up(cx: &Context<'_>, part: &mut Part<'_>) -> Result<(), Problem> {
    classes::remove(cx, part)?;
    if cx.spec.deletion_policy() == DeletionPolicy::Retain {
        if let Some(id) = &cx.previous.file_system_id {
            part.notice("FileSystemKept", format!("{id} is kept, with its mount targets and volumes. Applying this object again finds it."));
        }
        return Ok(());
    }
    if !part.is_clear() {
        return Ok(());
    }
    let target = match file_system::find_for_deletion(cx) {
        Err(problem) if problem.reason == Reason::FileSystemAmbiguous => {
            part.notice(
                "FileSystemKept",
                "Nothing is removed, since this object never chose a file system.".to_owned(),
            );
            return Ok(());
        }
        found => found?.map(|found| Target::existing(cx, found)),
    };
    if let Some(message) = unused::reason_to_keep(cx, target.as_ref())? {
        part.notice("FileSystemKept", message);
        return Ok(());
    }
    if !cx.is_deletion_forced() {
        users::wait_for(cx, part, target.as_ref())?;
    }
    let stages: [Stage<'_>; 5] = [
        &|part| let_listings_catch_up(cx, part),
        &|part| remove_claims(cx, part),
        &|part| {
            target
                .as_ref()
                .map_or(Ok(()), |target| aws::remove_attachments(cx, part, target))
        },
        &|part| aws::remove_file_system_and_group(cx, part, target.as_ref()),
        &|part| Ok(driver::release(cx, part)?),
    ];
    for stage in stages {
        if part.is_clear() {
            stage(part)?;
        }
    }
    Ok(())
}

fn let_listings_catch_up(cx: &Context<'_>, part: &mut Part<'_>) -> Result<(), Problem> {
    let (spec, status) = (cx.spec, cx.previous);
    let lacks_group =
        spec.network.security_group_ids.is_empty() && status.security_group_id.is_none();
    let may_be_creating =
        spec.file_system.id.is_none() && (status.file_system_id.is_none() || lacks_group);
    let wait = match may_be_creating {
        true => timing::BEFORE_DELETING_HALF_MADE,
        false => timing::BEFORE_DELETING,
    };
    let start = cx
        .storage
        .metadata
        .deletion_timestamp
        .as_ref()
        .map(|time| timing::after(time.0, wait));
    if let Some(start) = start.filter(|start| cx.now < *start) {
        part.expire_at(start);
        return Err(Problem::working(
            Reason::Deleting,
            "Waiting a few seconds for AWS to list what was created last.".to_owned(),
        ));
    }
    Ok(())
}

/// When forced, what a running pod holds in Terminating is not waited for.
fn remove_claims(cx: &Context<'_>, part: &mut Part<'_>) -> Result<(), Problem> {
    let forced = cx.is_deletion_forced();
    for claim in volumes::own_claims(cx)?
        .iter()
        .filter(|claim| !(forced && claim.deleting))
    {
        volumes::remove_claim(part, claim, None);
    }
    let gate = (!part.is_clear()).then_some("the claims to go");
    for volume in volumes::own_volumes(cx)?
        .iter()
        .filter(|volume| !(forced && volume.deleting))
    {
        volumes::remove_volume(part, volume, gate);
    }
    Ok(())
}
