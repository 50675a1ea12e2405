//! `efs-operator volumes`

use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::{Result, bail};
use efs_operator_commands::recovery::volumes::{Row, Size, State, Strays, Survey, totals};
use efs_operator_commands::recovery::{Outcome, Task};
use efs_operator_crd::{EfsDirectory, EfsStorage};
use efs_operator_planner::iam::arn::file_system_arn;
use efs_operator_planner::model::words::{self, list};
use jiff::Timestamp;
use kube::ResourceExt;
use serde::Serialize;
use serde_json::json;

use super::flags::Flags;
use super::recovery::Site;
use super::recovery::interruption::tidily;
use super::recovery::job::JobArgs;
use super::recovery::scratch::{Scratch, Workspace};
use super::terminal::{Consent, Output};
use super::{object, terminal, values};

const EXAMPLES: &str = "\
Examples:
  efs-operator volumes
  efs-operator volumes shared -n team-a
  efs-operator volumes shared --sizes --yes -o json";

/// List the directories that claims have, or had, with their backups and sizes
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Only those of this EfsStorage
    name: Option<String>,
    /// Only those of this namespace's claims
    #[arg(short = 'n', long, value_name = "NAME", value_parser = values::namespace)]
    claim_namespace: Option<String>,
    /// Measure them in a Job, total each namespace, and find directories that have no record
    #[arg(long)]
    sizes: bool,
    #[command(flatten)]
    job: JobArgs,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    output: Output,
}

#[derive(Clone, Copy, Serialize)]
#[serde(untagged)]
enum NewestBackup {
    At(Timestamp),
    /// `none`, or `unknown`.
    Word(&'static str),
}

impl Args {
    pub async fn run(self, flags: &Flags) -> Result<ExitCode> {
        let site = Site::connect(flags).await?;
        let storages = match &self.name {
            Some(name) => vec![object::named(&site.kube, name).await?],
            None => (site.kube.storages().await?.into_iter())
                .map(|it| it.storage)
                .collect(),
        };
        let records = site.records().await?;
        let is_chosen = |it: &&EfsDirectory| {
            (self.name.is_none() || storages.iter().any(|one| one.name_any() == it.spec.storage))
                && self
                    .claim_namespace
                    .iter()
                    .all(|namespace| *namespace == it.spec.claim.namespace)
        };
        let mut rows = Vec::from_iter(records.iter().filter(is_chosen).map(Row::of));
        rows.sort_by(|a, b| (&a.claim, a.released_at).cmp(&(&b.claim, b.released_at)));
        let mut is_whole = true;
        if self.sizes {
            is_whole = self
                .measure_all(&site, &storages, &records, &mut rows)
                .await?;
            is_whole &= note_strays(&rows, &storages);
        }
        let backups = newest_backups(&site, &rows).await;
        let result =
            json!({"directories": rows, "namespaces": totals(&rows), "newestBackups": backups});
        self.output
            .print(&result, |_| describe(&rows, &backups, self.sizes))?;
        Ok(ExitCode::from(u8::from(!is_whole)))
    }

    /// One object's trouble must not hide the others' sizes. Says whether all could be measured.
    async fn measure_all(
        &self,
        site: &Site,
        storages: &[EfsStorage],
        records: &[EfsDirectory],
        rows: &mut Vec<Row>,
    ) -> Result<bool> {
        let has_rows = |it: &&EfsStorage| {
            self.claim_namespace.is_none() || rows.iter().any(|row| row.storage == it.name_any())
        };
        let storages = Vec::from_iter(storages.iter().filter(has_rows));
        if storages.is_empty() {
            return Ok(true);
        }
        let names = list(storages.iter().map(|it| it.name_any()));
        terminal::note(format_args!(
            "This reads every directory of {names}, in Jobs, through a temporary access point."
        ));
        self.consent.ask("Measure them?")?;
        let mut is_whole = true;
        for storage in &storages {
            match self.measure(site, storage, records, rows).await {
                Ok(all) => is_whole &= all,
                Err(error)
                    if storages.len() == 1 || error.to_string().starts_with("interrupted") =>
                {
                    return Err(error);
                }
                Err(error) => {
                    object::print_notes(&[format!(
                        "{} is not measured: {error:#}",
                        storage.name_any()
                    )]);
                    is_whole = false;
                }
            }
        }
        Ok(is_whole)
    }

    async fn measure(
        &self,
        site: &Site,
        storage: &EfsStorage,
        records: &[EfsDirectory],
        rows: &mut Vec<Row>,
    ) -> Result<bool> {
        let inventory = site.inventory(storage, records).await?;
        let scratch = Scratch::new(site, &inventory.file_system, "sizes");
        let workspace = scratch.prepare(storage, &self.job).await?;
        workspace.check_mount().await?;
        let work = async {
            if self.claim_namespace.is_none() {
                rows.extend(other_rows(&workspace, &Survey::new(&inventory)).await?);
            }
            let is_here = |it: &&mut Row| {
                it.storage == inventory.name && it.file_system_id == inventory.file_system.id
            };
            let here = Vec::from_iter(rows.iter_mut().filter(is_here));
            let tasks = Vec::from_iter(here.iter().map(|it| Task::Measure(it.path.clone())));
            let mut notes = Vec::new();
            for (row, outcome) in here
                .into_iter()
                .zip(workspace.run("Measuring", &tasks).await?)
            {
                match outcome {
                    Outcome::Measured { bytes, files } => row.size = Some(Size { bytes, files }),
                    // EFS makes a directory at its first mount.
                    Outcome::Missing => row.size = Some(Size::default()),
                    other => notes.push(format!(
                        "{} is not measured, as {}.",
                        row.path,
                        other.trouble()
                    )),
                }
            }
            object::print_notes(&notes);
            Ok(notes.is_empty())
        };
        tidily(work, scratch.remove()).await
    }
}

/// Explains the records that no Job could reach. Says whether the totals lack nothing all the same.
fn note_strays(rows: &[Row], storages: &[EfsStorage]) -> bool {
    let strays = Strays::among(rows, storages);
    let (gone, moved) = (
        "is gone: apply it again",
        "is on another file system: run `efs-operator rebind`",
    );
    for (rows, why) in [(&strays.orphans, gone), (&strays.elsewhere, moved)] {
        let records = list(rows.iter().filter_map(|it| it.record.as_ref()));
        if !records.is_empty() {
            object::print_notes(&[format!(
                "the record {records} is not measured, as its object {why}. If the files are lost for good, remove it with `kubectl delete efsdir`"
            )]);
        }
    }
    strays.leave_totals_whole()
}

async fn other_rows(workspace: &Workspace<'_>, survey: &Survey<'_>) -> Result<Vec<Row>> {
    let tasks = Vec::from_iter(survey.to_list.iter().cloned().map(Task::List));
    let mut listed = Vec::new();
    for (parent, outcome) in survey
        .to_list
        .iter()
        .zip(workspace.run("Listing directories", &tasks).await?)
    {
        match outcome {
            Outcome::Listed(names) => listed.extend(names.iter().map(|it| parent.join(it))),
            Outcome::Missing | Outcome::NotADirectory => {}
            other => bail!(
                "cannot list {parent}, as {}: pass -n to measure one namespace",
                other.trouble()
            ),
        }
    }
    listed.sort();
    Ok(survey.other_rows(listed.into_iter()))
}

/// By file system.
async fn newest_backups(site: &Site, rows: &[Row]) -> BTreeMap<String, NewestBackup> {
    let unknown = rows
        .iter()
        .map(|it| (it.file_system_id.clone(), NewestBackup::Word("unknown")));
    let (mut newest, aws) = (BTreeMap::from_iter(unknown), &site.aws);
    let read = async {
        let account = aws.account().await?;
        for (id, backup) in &mut newest {
            let all = aws
                .backups(&file_system_arn(&account, aws.region(), id))
                .await?;
            *backup = all
                .iter()
                .map(|it| it.created)
                .max()
                .map_or(NewestBackup::Word("none"), NewestBackup::At);
        }
        anyhow::Ok(())
    };
    if let Err(error) = read.await {
        object::print_notes(&[format!("the backups are unknown: {error:#}")]);
    }
    newest
}

fn describe(rows: &[Row], backups: &BTreeMap<String, NewestBackup>, with_sizes: bool) -> String {
    if rows.is_empty() {
        return "No directory has a record.".to_owned();
    }
    let now = Timestamp::now();
    let sizes = |size: Option<Size>| {
        size.map_or(["unknown", "unknown"].map(String::from), |it| {
            [words::size(it.bytes), it.files.to_string()]
        })
    };
    let header = "NAMESPACE CLAIM STATE OWNER BACKUP PATH RECORD SIZE FILES"
        .split(' ')
        .map(String::from);
    let row = |it: &Row| {
        let or_dash = |text: Option<String>| text.unwrap_or_else(|| "-".to_owned());
        let cells = [
            or_dash(it.claim.as_ref().map(|it| it.namespace.clone())),
            or_dash(it.claim.as_ref().map(|it| it.name.clone())),
            match (it.state, it.released_at) {
                (_, Some(time)) => format!("Released {}", ago(time, now)),
                (State::NoRecord, _) => "No record".to_owned(),
                (state, _) => format!("{state:?}"),
            },
            or_dash(it.owner.map(|it| format!("{}:{}", it.uid, it.gid))),
            or_dash(backups.get(&it.file_system_id).map(|it| match it {
                NewestBackup::At(time) => ago(*time, now),
                NewestBackup::Word(word) => (*word).to_owned(),
            })),
            it.path.to_string(),
            or_dash(it.record.clone()),
        ];
        Vec::from_iter(cells.into_iter().chain(sizes(it.size)))
    };
    let mut table = Vec::from_iter([header.collect()].into_iter().chain(rows.iter().map(row)));
    if !with_sizes {
        table.iter_mut().for_each(|row| row.truncate(row.len() - 2));
        return terminal::table(&table);
    }
    let total = |(namespace, size): (&str, Size)| {
        Vec::from_iter([namespace.to_owned()].into_iter().chain(sizes(Some(size))))
    };
    let header = ["NAMESPACE", "SIZE", "FILES"].map(String::from).into();
    let totals = Vec::from_iter(
        [header]
            .into_iter()
            .chain(totals(rows).into_iter().map(total)),
    );
    format!(
        "{}\n\n{}",
        terminal::table(&table),
        terminal::table(&totals)
    )
}

fn ago(time: Timestamp, now: Timestamp) -> String {
    match now.duration_since(time).as_mins().max(0) {
        minutes @ ..120 => format!("{minutes}min ago"),
        minutes @ ..2880 => format!("{}h ago", minutes / 60),
        minutes => format!("{}d ago", minutes / 1440),
    }
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::*;

    #[test]
    fn an_age_takes_a_larger_unit_once_there_are_two_of_it() {
        let now = Timestamp::UNIX_EPOCH;
        for (minutes, expected) in [
            (-5, "0min ago"),
            (0, "0min ago"),
            (119, "119min ago"),
            (120, "2h ago"),
            (2879, "47h ago"),
            (2880, "2d ago"),
        ] {
            assert_eq!(ago(now - SignedDuration::from_mins(minutes), now), expected);
        }
    }
}
