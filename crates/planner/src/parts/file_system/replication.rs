//! Replication. A replica is never deleted, and a replication that someone ended stays ended.
//!
//! A replication takes no tags and does not return its zone or key, so a tag on the file system
//! keeps the record: a digest of what was asked for, written before the request, and then the
//! replica's id.

use efs_operator_crd::{self as crd, EfsStorageStatus};

use crate::model::facts::{FileSystem, Replication, Tags};
use crate::model::{AwsRead, AwsStep, Observed, Resource, World, names};
use crate::parts::context::Context;
use crate::parts::part::{Gate, Part};
use crate::parts::target::Target;
use crate::status::{Problem, Reason, WarningReason};

struct Record<'a> {
    request: &'a str,
    replica_id: Option<&'a str>,
}

impl<'a> Record<'a> {
    fn of(file_system: &'a FileSystem) -> Option<Self> {
        let value = file_system.tags.get(names::REPLICATION_TAG)?;
        let (request, replica_id) = value
            .split_once(' ')
            .map_or((value.as_str(), None), |(request, id)| (request, Some(id)));
        Some(Self {
            request,
            replica_id,
        })
    }
}

/// The record under which a replication to the wanted region carries on, if the present record
/// would have it ended.
pub fn record_to_carry_on(
    world: &World<'_>,
    file_system: &FileSystem,
    wanted: Option<&crd::Replication>,
) -> Observed<Option<String>> {
    let differs = |wanted: &&crd::Replication| {
        Record::of(file_system).is_some_and(|it| it.request != digest(wanted))
    };
    let Some(wanted) = wanted.filter(differs) else {
        return Ok(None);
    };
    let actual = world.replication(&file_system.id)?;
    let running = (actual.as_ref().as_ref())
        .filter(|it| it.region == wanted.region && it.status != "DELETING");
    Ok(running.map(|it| full_record(wanted, &it.replica_id)))
}

pub fn plan(
    cx: &Context<'_>,
    part: &mut Part<'_>,
    target: &Target,
    status: &mut EfsStorageStatus,
) -> Result<(), Problem> {
    let wanted = cx.spec.file_system.replication.as_ref();
    let record = Record::of(&target.file_system);
    if wanted.is_none() && record.is_none() {
        status.replica_file_system_id = None;
        return Ok(());
    }
    let actual = target.read(|id| cx.world.replication(id))?;
    let actual = actual.as_ref().as_ref();
    let recorded_id = record.as_ref().and_then(|record| record.replica_id);
    status.replica_file_system_id = actual
        .map(|actual| actual.replica_id.as_str())
        .or(recorded_id)
        .map(str::to_owned);

    let is_current = record
        .as_ref()
        .zip(wanted)
        .is_some_and(|(record, wanted)| record.request == digest(wanted));
    let is_ours = |actual: &&Replication| {
        record.is_some() && recorded_id.is_none_or(|id| id == actual.replica_id)
    };
    match (wanted, actual.filter(is_ours)) {
        (_, Some(outdated)) if !is_current => {
            end(part, target, outdated);
            let gate = Some("the old replication to end");
            match wanted {
                Some(wanted) => start(part, target, wanted, false, gate),
                None => erase_record(part, target, gate),
            }
        }
        (None, _) => erase_record(part, target, None),
        (Some(wanted), _) => match (actual, recorded_id.filter(|_| is_current)) {
            (Some(actual), recorded_id) => keep(part, target, wanted, actual, recorded_id),
            (None, Some(replica_id)) => part.warn(
                WarningReason::ReplicationEnded,
                format!("Someone ended the replication to {replica_id}, so it is not restarted. Remove fileSystem.replication; adding it again makes a new replica."),
            ),
            (None, None) => start(part, target, wanted, is_current, None),
        },
    }
    Ok(())
}

fn start(
    part: &mut Part<'_>,
    target: &Target,
    wanted: &crd::Replication,
    is_recorded: bool,
    gate: Gate<'_>,
) {
    if !is_recorded {
        write_record(part, target, digest(wanted), gate);
    }
    let step = AwsStep::CreateReplication {
        file_system_id: target.id().to_owned(),
        destination: wanted.clone(),
    };
    let gate = gate
        .or(target.gate())
        .or((!is_recorded).then_some("the replication tag"));
    part.adjust(step, gate).note =
        Some("this makes a new replica, which is billed until a person deletes it".to_owned());
}

fn keep(
    part: &mut Part<'_>,
    target: &Target,
    wanted: &crd::Replication,
    actual: &Replication,
    recorded_id: Option<&str>,
) {
    let (
        id,
        Replication {
            replica_id,
            region,
            status,
            status_message,
            ..
        },
    ) = (target.id(), actual);
    if *region != wanted.region {
        return part.stall(
            Reason::ReplicationConflict,
            format!("{id} is already replicated to {replica_id} in {region}, and AWS allows one replica. End that replication, or set fileSystem.replication.region to {region}."),
        );
    }
    if recorded_id != Some(replica_id) {
        write_record(part, target, full_record(wanted, replica_id), None);
    }
    let cure = match status.as_str() {
        "PAUSED" | "PAUSING" => {
            "Check the KMS keys of both file systems, and that the account has both regions enabled."
        }
        "ERROR" => {
            "It will not recover. If it is the replica that failed, remove fileSystem.replication and add it again, which makes a new one."
        }
        _ => return,
    };
    let why = status_message
        .as_ref()
        .map_or(String::new(), |it| format!(" ({it})"));
    part.warn(
        WarningReason::ReplicationUnhealthy,
        format!("AWS reports the replication to {replica_id} as {status}{why}. {cure}"),
    );
}

pub fn end(part: &mut Part<'_>, target: &Target, replication: &Replication) {
    let (file_system_id, replica_id) = (target.id().to_owned(), replication.replica_id.clone());
    if replication.status == "DELETING" {
        let problem = Problem::working(
            Reason::Updating,
            format!("AWS is ending the replication to {replica_id}."),
        )
        .affecting_ready(false);
        part.wait(problem, AwsRead::Replication { file_system_id });
    } else {
        part.adjust(
            AwsStep::DeleteReplication {
                file_system_id,
                replica_id,
                replica_region: replication.region.clone(),
            },
            None,
        );
    }
}

fn erase_record(part: &mut Part<'_>, target: &Target, gate: Gate<'_>) {
    let resource = Resource::FileSystem {
        id: target.id().to_owned(),
    };
    let keys = vec![names::REPLICATION_TAG.to_owned()];
    part.adjust(AwsStep::Untag { resource, keys }, gate.or(target.gate()));
}

fn write_record(part: &mut Part<'_>, target: &Target, value: String, gate: Gate<'_>) {
    let tags = Tags::from([(names::REPLICATION_TAG.to_owned(), value)]);
    part.adjust(
        AwsStep::Tag {
            resource: Resource::FileSystem {
                id: target.id().to_owned(),
            },
            tags,
        },
        gate.or(target.gate()),
    );
}

fn full_record(wanted: &crd::Replication, replica_id: &str) -> String {
    format!("{} {replica_id}", digest(wanted))
}

fn digest(wanted: &crd::Replication) -> String {
    names::digest(&[
        &wanted.region,
        wanted.availability_zone.as_deref().unwrap_or_default(),
        wanted.kms_key_id.as_deref().unwrap_or_default(),
    ])
}
