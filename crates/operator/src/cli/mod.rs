//! The command line: a file for each command.

mod adopt;
mod backup;
mod bootstrap;
mod cluster;
mod completions;
mod crd;
mod doctor;
mod export;
mod files;
mod flags;
mod iam_policy;
mod import;
mod install_command;
mod manifests;
mod object;
mod plan;
mod prune;
mod rebind;
mod recovery;
mod restore;
mod run;
mod show;
mod teardown;
mod terminal;
mod values;
mod verify;
mod volumes;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use flags::Flags;

use crate::runtime::logging;

const EXAMPLES: &str = "\
Examples:
  efs-operator crd | kubectl apply --server-side -f -
  efs-operator run --cluster-name demo";

/// Turns one EfsStorage object into working EFS storage
#[derive(Parser)]
#[command(name = "efs-operator", version, after_help = EXAMPLES, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Args),
    Crd(crd::Args),
    IamPolicy(iam_policy::Args),
    Bootstrap(bootstrap::Args),
    Plan(plan::Args),
    Import(import::Args),
    Adopt(adopt::Args),
    Export(export::Args),
    Teardown(teardown::Args),
    Doctor(doctor::Args),
    Verify(verify::Args),
    Volumes(volumes::Args),
    Backup(backup::Args),
    Restore(restore::Args),
    Rebind(rebind::Args),
    Prune(prune::Args),
    Completions(completions::Args),
    #[command(hide = true)]
    Files(files::Args),
}

impl Command {
    async fn run(self, flags: &Flags) -> Result<ExitCode> {
        if matches!(self, Self::Run(_)) || flags.log_libraries {
            logging::init(flags.log_format, flags.log_libraries);
        }
        match self {
            Self::Run(args) => args.run(flags).await,
            Self::Crd(args) => args.run(),
            Self::IamPolicy(args) => args.run(flags).await,
            Self::Bootstrap(args) => args.run(flags).await,
            Self::Plan(args) => args.run(flags).await,
            Self::Import(args) => args.run(flags).await,
            Self::Adopt(args) => args.run(flags).await,
            Self::Export(args) => args.run(flags).await,
            Self::Teardown(args) => args.run(flags).await,
            Self::Doctor(args) => args.run(flags).await,
            Self::Verify(args) => args.run(flags).await,
            Self::Volumes(args) => args.run(flags).await,
            Self::Backup(args) => args.run(flags).await,
            Self::Restore(args) => args.run(flags).await,
            Self::Rebind(args) => args.run(flags).await,
            Self::Prune(args) => args.run(flags).await,
            Self::Files(args) => args.run(),
            Self::Completions(args) => args.run(Cli::command()),
        }
    }
}

pub fn main() -> ExitCode {
    let matches = flags::ignore_empty_variables(Cli::command()).try_get_matches();
    let cli = match matches.and_then(|matches| Cli::from_arg_matches(&matches)) {
        Ok(cli) => cli,
        // Not clap's own status 2, by which `plan --detailed-exitcode` means "changes".
        Err(error) => {
            let _ = error.print();
            return ExitCode::from(u8::from(error.use_stderr()));
        }
    };
    execute(cli).unwrap_or_else(|error| {
        let label = console::style("error:").red().bold().for_stderr();
        let message = format!("{error:#}");
        let lines: Vec<_> = message.lines().map(terminal::plain).collect();
        terminal::note(format_args!("{label} {}", lines.join("\n")));
        ExitCode::FAILURE
    })
}

fn execute(cli: Cli) -> Result<ExitCode> {
    // The work is waiting on the network; a thread for each of a node's cores only costs memory.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(Box::pin(cli.command.run(&cli.flags)));
    runtime.shutdown_background();
    outcome
}
