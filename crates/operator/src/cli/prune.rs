//! `efs-operator prune`

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use efs_operator_commands::recovery::prune::{self, Directory, Kept, Pruning};
use efs_operator_commands::recovery::{Outcome, Path, Task};
use efs_operator_crd::{EfsDirectory, EfsStorage};
use efs_operator_planner::model::names;
use futures::{StreamExt, TryStreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::flags::Flags;
use super::recovery::Site;
use super::recovery::interruption::tidily;
use super::recovery::job::JobArgs;
use super::recovery::scratch::{Scratch, Workspace};
use super::terminal::{Consent, Output};
use super::{object, show, terminal, values};

const EXAMPLES: &str = "\
Examples:
  efs-operator prune shared --older-than 30d
  efs-operator prune shared --older-than 12w --yes -o json

It deletes only directories that have a record, and that nothing can reach. It is safe to run again.";

const WRITES_AT_ONCE: usize = 8;
const IN_USE: &str = "it has come into use meanwhile";

/// Delete the files that deleted claims have left
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The EfsStorage
    name: String,
    /// Only directories that were released at least this long ago, such as 30d
    #[arg(long, value_name = "AGE", value_parser = values::age)]
    older_than: SignedDuration,
    #[command(flatten)]
    job: JobArgs,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    output: Output,
}

impl Args {
    pub async fn run(self, flags: &Flags) -> Result<ExitCode> {
        let site = Site::connect(flags).await?;
        let storage = object::named(&site.kube, &self.name).await?;
        let cutoff = Timestamp::now()
            .checked_sub(self.older_than)
            .unwrap_or(Timestamp::MIN);
        let inventory = site.inventory(&storage, &site.records().await?).await?;
        let (mut plan, file_system) = (prune::choose(&inventory, cutoff), &inventory.file_system);
        let scratch = Scratch::new(&site, file_system, "prune");
        self.output.preview(describe(&plan))?;

        let mut failed = Vec::new();
        if plan.due.is_empty() && plan.interrupted.is_empty() {
            scratch.remove_leftovers().await?;
        } else {
            ensure!(
                !file_system.is_replica,
                "{} is a replica, so nothing can be deleted from it: prune its source",
                file_system.id
            );
            site.require(&[("patch delete", "efsdirectories.efs-operator.io", None)])
                .await?;
            let workspace = scratch.prepare(&storage, &self.job).await?;
            workspace.check_mount().await?;
            self.consent.ask(match plan.due.is_empty() {
                true => "Put these back?",
                false => "Delete these for good, with the records by which `restore` finds them in backups?",
            })?;
            let damaged = (inventory.records.iter()).filter(|it| prune::is_being_deleted(it));
            let job = Job {
                site: &site,
                workspace: &workspace,
                storage: &storage,
                cutoff,
                damaged: damaged.map(EfsDirectory::name).collect(),
            };
            failed = tidily(job.carry_out(&mut plan), scratch.remove()).await?;
            terminal::note(format_args!(
                "Directories deleted: {}.{}",
                plan.due.len(),
                show::labelled("failed:", &words(&failed))
            ));
        }
        if self.output.is_json() {
            terminal::print_json(
                &json!({"deleted": plan.due, "kept": plan.kept, "failed": failed}),
            )?;
        }
        Ok(ExitCode::from(u8::from(!failed.is_empty())))
    }
}

fn describe(plan: &Pruning) -> String {
    let row = |it: &Directory| {
        vec![
            it.claim.clone(),
            format!("{:.0}", it.released_at),
            it.path.to_string(),
        ]
    };
    let header = ["CLAIM", "RELEASED", "PATH"].map(String::from).to_vec();
    let text = match plan.due.is_empty() {
        true => "There is nothing to prune.".to_owned(),
        false => terminal::table(&Vec::from_iter(
            [header].into_iter().chain(plan.due.iter().map(row)),
        )),
    };
    let spared = |it: &Directory| {
        format!(
            "{} ({}), which an interrupted run set aside.",
            it.path, it.claim
        )
    };
    let spared = Vec::from_iter(plan.spared().iter().map(spared));
    text + &show::labelled("kept:", &words(&plan.kept)) + &show::labelled("put back:", &spared)
}

fn words(all: &[Kept]) -> Vec<String> {
    all.iter()
        .map(|it| format!("{} ({}), as {}.", it.record, it.claim, it.reason))
        .collect()
}

struct Job<'a> {
    site: &'a Site,
    workspace: &'a Workspace<'a>,
    storage: &'a EfsStorage,
    cutoff: Timestamp,
    /// The records whose files an earlier run may have begun to delete.
    damaged: BTreeSet<&'a str>,
}

impl Job<'_> {
    /// Leaves in `plan.due` what was deleted, and gives the rest of it.
    async fn carry_out(&self, plan: &mut Pruning) -> Result<Vec<Kept>> {
        let mut failed = self.put_back(plan.spared()).await?;
        if plan.due.is_empty() {
            return Ok(failed);
        }
        let checks = self
            .workspace
            .run("Checking what can be reached", &plan.checks())
            .await?;
        plan.accept_checks(&checks)?;

        // `restore` makes an access point and then looks for this mark, so one of us sees the other.
        self.mark(&plan.due, Some("true")).await?;
        let still_due = self.still_due().await?;
        let is_due = |it: &Directory| still_due.get(&it.path) == Some(it);
        let (due, in_use): (Vec<_>, Vec<_>) = plan.due.drain(..).partition(is_due);
        failed.extend(in_use.iter().map(|it| it.kept(IN_USE)));
        let was_interrupted =
            |it: &Directory| plan.interrupted.iter().any(|other| other.path == it.path);
        let (mut taken, untouched): (Vec<_>, Vec<_>) =
            in_use.into_iter().partition(was_interrupted);
        self.mark(&untouched, None).await?;

        let renames = self
            .each("Setting directories aside", due, Directory::set_aside)
            .await?;
        // A class whose paths repeat may have given one to a new claim while that Job's pod started.
        let still_due = self.still_due().await?;
        let mut doomed = Vec::new();
        for (directory, outcome) in renames {
            match (outcome, still_due.get(&directory.path) == Some(&directory)) {
                (Outcome::Done | Outcome::Missing, true) => doomed.push(directory),
                (Outcome::Done | Outcome::Missing, false) => {
                    failed.push(directory.kept(IN_USE));
                    taken.push(directory);
                }
                (other, _) => failed.push(directory.kept(other.trouble())),
            }
        }
        failed.extend(self.put_back(taken).await?);

        self.mark(&doomed, Some(names::DELETING)).await?;
        for (directory, outcome) in self
            .each("Deleting files", doomed, Directory::remove)
            .await?
        {
            match outcome {
                Outcome::Done | Outcome::Missing => plan.due.push(directory),
                other => failed.push(directory.kept(other.trouble())),
            }
        }
        let (kube, api) = (&self.site.kube, &self.site.kube.all::<EfsDirectory>());
        let gone = stream::iter(plan.due.iter().flat_map(|it| &it.records)).map(Ok);
        gone.try_for_each_concurrent(WRITES_AT_ONCE, |name| kube.remove(api, name))
            .await?;
        Ok(failed)
    }

    async fn still_due(&self) -> Result<BTreeMap<Path, Directory>> {
        let records = self.site.records().await?;
        let inventory = self.site.inventory(self.storage, &records).await?;
        let due = prune::choose(&inventory, self.cutoff).due;
        Ok(due.into_iter().map(|it| (it.path.clone(), it)).collect())
    }

    /// Gives those that cannot go back.
    async fn put_back(&self, taken: Vec<Directory>) -> Result<Vec<Kept>> {
        let moves = (self.each("Putting directories back", taken, Directory::put_back)).await?;
        let (mut whole, mut failed) = (Vec::new(), Vec::new());
        for (directory, outcome) in moves {
            match outcome {
                Outcome::Missing if self.is_damaged(&directory) => {
                    failed.push(directory.kept(&format!(
                        "an interrupted run has begun to delete it, and any files that are left are at {}: prune with a shorter age to finish",
                        directory.bin()
                    )));
                }
                Outcome::Done | Outcome::Missing => whole.push(directory),
                other => failed.push(directory.kept(&format!(
                    "its old files stay at {} ({})",
                    directory.aside(),
                    other.trouble()
                ))),
            }
        }
        self.mark(&whole, None).await?;
        Ok(failed)
    }

    fn is_damaged(&self, directory: &Directory) -> bool {
        (directory.records.iter()).any(|it| self.damaged.contains(it.as_str()))
    }

    /// Gives each directory's first trouble, or else the outcome of its last task.
    async fn each<const N: usize>(
        &self,
        what: &str,
        directories: Vec<Directory>,
        tasks: fn(&Directory) -> [Task; N],
    ) -> Result<Vec<(Directory, Outcome)>> {
        if directories.is_empty() {
            return Ok(Vec::new());
        }
        let tasks = Vec::from_iter(directories.iter().flat_map(tasks));
        let outcomes = self.workspace.run(what, &tasks).await?;
        let outcomes = outcomes.chunks(N).filter_map(|all| {
            let trouble = all.iter().find(|it| !it.is_done_or_needless());
            trouble.or(all.last()).cloned()
        });
        Ok(directories.into_iter().zip(outcomes).collect())
    }

    async fn mark(&self, directories: &[Directory], value: Option<&str>) -> Result<()> {
        let (kube, api) = (&self.site.kube, &self.site.kube.all::<EfsDirectory>());
        let patch = &json!({"metadata": {"annotations": {names::PRUNING_ANNOTATION: value}}});
        // A mark is never weakened, only taken off.
        let is_open = |it: &&String| value.is_none() || !self.damaged.contains(it.as_str());
        let records = directories.iter().flat_map(|it| &it.records);
        let records = stream::iter(records.filter(is_open)).map(Ok);
        let marks =
            records.try_for_each_concurrent(WRITES_AT_ONCE, |name| kube.merge(api, name, patch));
        marks
            .await
            .context("nothing more was deleted, as a record cannot be marked: run this again")
    }
}
