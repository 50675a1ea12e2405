//! `efs-operator bootstrap`

mod job;

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use efs_operator_commands::bootstrap::identity::Needs;
use efs_operator_commands::bootstrap::role::{BootstrapStep, Identity};
use efs_operator_planner::model::Settings;
use efs_operator_planner::model::words::list;
use job::Job;
use serde::Serialize;

use super::flags::Flags;
use super::iam_policy::{eks_cluster, issuer};
use super::install_command::helm_install;
use super::terminal;
use super::terminal::{Consent, Output};
use crate::aws::Aws;

const EXAMPLES: &str = "\
Give it the flags that the operator will run with. It is safe to run again.

Examples:
  efs-operator bootstrap --install-driver
  efs-operator bootstrap --driver-identity pod-identity --role-path /platform/ --yes
  efs-operator bootstrap --print > for-the-iam-team.json";

/// Create the operator's own IAM role, and print the command that installs the operator
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// How the operator gets its role [default: as the driver does, else irsa]
    #[arg(long, value_enum, value_name = "KIND")]
    identity: Option<Kind>,
    /// Also install the EFS CSI driver's EKS add-on, unless the cluster has the driver already
    #[arg(long)]
    install_driver: bool,
    /// Change nothing: print the role and its documents as JSON, for whoever manages IAM
    #[arg(long, conflicts_with = "install_driver")]
    print: bool,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    output: Output,
}

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
enum Kind {
    Irsa,
    PodIdentity,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    role_arn: String,
    steps: Vec<BootstrapStep>,
    install_command: String,
}

impl Args {
    pub async fn run(self, flags: &Flags) -> Result<ExitCode> {
        let aws = flags.aws().await?;
        let settings = flags.settings(aws.region())?;
        let job = self.job(flags, &aws, &settings).await?;
        let install_command = |role_arn: &str| {
            let annotation = (job.role.identity != Identity::PodIdentity).then_some(role_arn);
            helm_install(flags, &settings, annotation)
        };
        if self.print {
            terminal::print_json(&job.role)?;
            terminal::note(format!(
                "Once that role exists:\n\n{}",
                install_command(&job.role.arn)
            ));
            return Ok(ExitCode::SUCCESS);
        }

        let (role_arn, steps) = job.plan().await?;
        self.confirm_and_take(&job, &steps).await?;
        let report = Report {
            install_command: install_command(&role_arn),
            role_arn,
            steps,
        };
        self.output.print(&report, |report| {
            format!(
                "The operator's role is {}.\nWith IMAGE set to your image's repository and IMAGE_ARCH to amd64 or arm64, install the operator:\n\n{}",
                report.role_arn, report.install_command
            )
        })?;
        Ok(ExitCode::SUCCESS)
    }

    async fn confirm_and_take(&self, job: &Job<'_>, steps: &[BootstrapStep]) -> Result<()> {
        if steps.is_empty() {
            terminal::note("Nothing to change.");
        } else {
            let lines: String = steps.iter().map(|step| format!("\n  {step}")).collect();
            terminal::note(format!(
                "For the cluster {} in {}:{lines}",
                job.settings.cluster_name, job.settings.region
            ));
            self.consent.ask("Go ahead?")?;
            job.carry_out(steps.to_vec()).await?;
        }
        if self.install_driver {
            job.wait_for_addon().await?;
        }
        if job.role.identity == Identity::PodIdentity {
            terminal::note(
                "Pod Identity needs the add-on eks-pod-identity-agent, which only Auto Mode has built in.",
            );
        }
        Ok(())
    }

    async fn job<'a>(
        &self,
        flags: &Flags,
        aws: &'a Aws,
        settings: &'a Settings,
    ) -> Result<Job<'a>> {
        let account = aws.account().await.context("cannot sign in to AWS")?;
        flags.check_account(&account.id)?;
        let wants_irsa = self.identity.map(|kind| kind == Kind::Irsa);
        let needs = Needs::of(settings, wants_irsa, self.install_driver);
        let mut confined = settings.clone();
        if needs.eks {
            confined
                .vpc_id
                .get_or_insert(eks_cluster(aws, settings).await?.vpc_id);
        }
        let issuer = match needs.issuer {
            true => Some(issuer(aws, settings).await?),
            false => None,
        };
        Ok(Job {
            aws,
            settings,
            role: needs.role(&confined, &account, issuer.as_deref(), &flags.namespace()),
            is_eks: needs.eks,
            workloads: match self.install_driver {
                true => Some(driver_workloads(flags, settings).await?),
                false => None,
            },
        })
    }
}

async fn driver_workloads(flags: &Flags, settings: &Settings) -> Result<Vec<String>> {
    let name = &settings.cluster_name;
    if let Some(other) = (flags.target().eks().map(|eks| eks.name)).filter(|other| other != name) {
        bail!(
            "--install-driver must look for a driver in {name}, but the kubeconfig points to {other}: pass --context"
        );
    }
    let found = async { anyhow::Ok(flags.kube().await?.driver_workloads().await?) };
    let workloads = found
        .await
        .context("cannot tell whether the driver is installed")?;
    if !workloads.is_empty() {
        terminal::note(format!(
            "The driver is installed already, as {}.",
            list(&workloads)
        ));
    }
    Ok(workloads)
}
