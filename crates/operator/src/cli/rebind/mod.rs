//! `efs-operator rebind`

mod job;

use std::process::ExitCode;

use anyhow::{Result, ensure};
use efs_operator_commands::recovery::rebind::{self, Move, Rebinding};
use efs_operator_planner::model::facts::FileSystem;
use efs_operator_planner::model::words::list;
use job::Job;

use super::flags::Flags;
use super::recovery::Site;
use super::recovery::interruption::tidily;
use super::recovery::job::JobArgs;
use super::recovery::scratch::Scratch;
use super::terminal::{Consent, Output};
use super::{object, show, terminal};

const EXAMPLES: &str = "\
Exit status: 1 for an error, or if a claim is left on the old file system; else 0.

Examples:
  efs-operator rebind shared
  efs-operator rebind shared --allow-empty --yes

It deletes no claim and no file, and is safe to run again.";

/// Bring an object's claims to its new file system: one that was restored, or a promoted replica
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The EfsStorage
    name: String,
    /// Give a claim an empty directory if the new file system lacks its own
    #[arg(long)]
    allow_empty: bool,
    #[command(flatten)]
    job: JobArgs,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    output: Output,
}

impl Args {
    pub async fn run(self, flags: &Flags) -> Result<ExitCode> {
        let site = &Site::connect(flags).await?;
        let storage = &object::named(&site.kube, &self.name).await?;
        let inventory = site.inventory(storage, &site.records().await?).await?;
        let job = Job {
            site,
            storage,
            file_system: &inventory.file_system,
        };
        let (id, is_restoring) = (&job.file_system.id, job.file_system.is_restoring());
        ensure!(
            !job.file_system.is_replica,
            "{id} is still a replica, so nothing can write to it: promote it with `aws efs delete-replication-configuration`"
        );
        let mut plan = rebind::choose(&inventory, &site.ask(|world| world.storage_pods()).await?);
        self.output.preview(describe(&plan, job.file_system))?;
        let told = plan.left.len();

        let scratch = Scratch::new(site, job.file_system, "rebind");
        if plan.moves.is_empty() && !is_restoring {
            scratch.remove_leftovers().await?;
        } else {
            site.require(&[
                ("patch", "persistentvolumes", None),
                ("list", "persistentvolumeclaims", None),
                ("patch", "efsdirectories.efs-operator.io", None),
            ])
            .await?;
            let workspace = scratch.prepare(storage, &self.job).await?;
            job.until_true("NetworkReady").await?;
            workspace.check_mount().await?;
            self.consent.ask(&format!("Bring these to {id}?"))?;
            let work = async {
                job.lift(&workspace).await?;
                job.check(&workspace, &mut plan, self.allow_empty).await?;
                job.move_all(&mut plan).await
            };
            tidily(work, scratch.remove()).await?;
        }
        job.finish(&plan).await?;

        let moved = plan.moves.iter().filter(|it| it.volume.is_some()).count() + plan.fixed.len();
        terminal::note(format_args!(
            "Claims brought to {id}: {moved}. Left behind: {}.{}",
            plan.left.len(),
            left(&plan, told)
        ));
        if !plan.absent.is_empty() {
            let claims = list(&plan.absent);
            object::print_notes(&[format!(
                "{id} lacks the directory of the deleted claim {claims}. An older backup may have it."
            )]);
        }
        if self.output.is_json() {
            terminal::print_json(&plan)?;
        }
        Ok(ExitCode::from(u8::from(!plan.left.is_empty())))
    }
}

fn describe(plan: &Rebinding, file_system: &FileSystem) -> String {
    let id = &file_system.id;
    let mut lines = Vec::from_iter(
        file_system
            .is_restoring()
            .then(|| format!("The restored files on {id} move to their paths.")),
    );
    let row = |it: &Move| {
        let what = if it.volume.is_some() {
            "its volume is replaced"
        } else {
            "deleted: only its record moves"
        };
        vec![
            it.spec.claim.to_string(),
            it.spec.file_system_id.clone(),
            it.spec.path.clone(),
            what.to_owned(),
        ]
    };
    let fixed = (plan.fixed.iter()).map(|it| {
        vec![
            it.clone(),
            String::new(),
            String::new(),
            "the operator makes it again".to_owned(),
        ]
    });
    let rows = Vec::from_iter(plan.moves.iter().map(row).chain(fixed));
    lines.push(match rows.is_empty() {
        true => format!("There is no claim to bring to {id}."),
        false => terminal::table(
            &[
                vec![["CLAIM", "FROM", "PATH", "CHANGE"].map(String::from).into()],
                rows,
            ]
            .concat(),
        ),
    });
    lines.join("\n") + &left(plan, 0)
}

fn left(plan: &Rebinding, from: usize) -> String {
    let words = plan
        .left
        .iter()
        .skip(from)
        .map(|it| format!("{}, as {}.", it.claim, it.reason));
    show::labelled("left:", &Vec::from_iter(words))
}
