//! `efs-operator bootstrap`

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use efs_operator_planner::permissions::bootstrap::{
    self, Addon, BootstrapStep, Identity, OperatorRole,
};
use efs_operator_planner::words::list;
use efs_operator_planner::{DriverIdentity, FaultKind, Settings};
use serde::Serialize;
use tokio::time::{Instant, sleep};

use super::flags::Flags;
use super::iam_policy::{eks_cluster, issuer};
use super::install_command::helm_install;
use super::terminal::{self, Consent, Output};
use crate::aws::Aws;

/// A new role takes a while to reach all of IAM, and EKS.
const IAM_PATIENCE: Duration = Duration::from_secs(120);
const ADDON_PATIENCE: Duration = Duration::from_secs(600);
const POLL: Duration = Duration::from_secs(2);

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

struct Job<'a> {
    aws: &'a Aws,
    settings: &'a Settings,
    role: OperatorRole,
    is_eks: bool,
    /// The driver's workloads, if it is to be installed where there are none.
    workloads: Option<Vec<String>>,
}

impl Args {
    pub async fn run(self, flags: &Flags) -> Result<ExitCode> {
        let aws = flags.aws().await?;
        let settings = flags.settings(aws.region())?;
        let job = self.job(flags, &aws, &settings).await?;
        let install_command = |role_arn: &str| {
            let annotation = (job.role.identity != Identity::PodIdentity).then_some(role_arn);
            helm_install(&settings, &job.role.namespace, annotation)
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
        if steps.is_empty() {
            terminal::note("Nothing to change.");
        } else {
            let lines: String = steps.iter().map(|step| format!("\n  {step}")).collect();
            terminal::note(format!(
                "For the cluster {} in {}:{lines}",
                settings.cluster_name, settings.region
            ));
            self.consent.ask("Go ahead?")?;
            job.carry_out(steps.clone()).await?;
        }
        if self.install_driver {
            job.wait_for_addon().await?;
        }
        if job.role.identity == Identity::PodIdentity {
            terminal::note(
                "Pod Identity needs the add-on eks-pod-identity-agent, which only Auto Mode has built in.",
            );
        }
        let report = Report {
            install_command: install_command(&role_arn),
            role_arn,
            steps,
        };
        self.output.print(&report, |report| {
            format!(
                "The operator's role is {}.\nWith IMAGE set to your image's repository, install the operator:\n\n{}",
                report.role_arn, report.install_command
            )
        })?;
        Ok(ExitCode::SUCCESS)
    }

    async fn job<'a>(
        &self,
        flags: &Flags,
        aws: &'a Aws,
        settings: &'a Settings,
    ) -> Result<Job<'a>> {
        let kind = self.identity.unwrap_or(match settings.driver_identity {
            DriverIdentity::PodIdentity => Kind::PodIdentity,
            _ => Kind::Irsa,
        });
        let account = aws.account().await.context("cannot sign in to AWS")?;
        flags.check_account(&account.id)?;
        let is_described = settings.vpc_id.is_some() && settings.oidc_issuer.is_some();
        let is_eks = !is_described || kind == Kind::PodIdentity || self.install_driver;
        if is_eks {
            eks_cluster(aws, settings).await?;
        }
        let issuer = match kind == Kind::Irsa || settings.manages_provider() {
            true => Some(issuer(aws, settings).await?),
            false => None,
        };
        let identity = match (kind, &issuer) {
            (Kind::Irsa, Some(issuer)) => Identity::irsa(&account, issuer),
            _ => Identity::PodIdentity,
        };
        Ok(Job {
            aws,
            settings,
            role: OperatorRole::new(
                settings,
                &account,
                issuer.as_deref(),
                identity,
                &flags.namespace(),
            ),
            is_eks,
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

impl Job<'_> {
    /// The role's ARN, and the steps that are left.
    async fn plan(&self) -> Result<(String, Vec<BootstrapStep>)> {
        let found = self.aws.operator_role(&self.role, self.is_eks).await?;
        let mut steps = self.role.steps(&found).map_err(anyhow::Error::msg)?;
        steps.extend(self.driver().await?.1);
        Ok((self.role.arn_given(&found).to_owned(), steps))
    }

    async fn driver(&self) -> Result<(Option<Addon>, Option<BootstrapStep>)> {
        let Some(workloads) = &self.workloads else {
            return Ok((None, None));
        };
        let addon = self.aws.driver_addon(&self.settings.cluster_name).await?;
        let step = bootstrap::driver_step(self.settings, addon.as_ref(), workloads);
        Ok((addon, step.map_err(anyhow::Error::msg)?))
    }

    async fn carry_out(&self, mut steps: Vec<BootstrapStep>) -> Result<()> {
        let deadline = Instant::now() + IAM_PATIENCE;
        while let Some(step) = steps.first() {
            let _spinner = terminal::spinner(step.to_string());
            match self.aws.bootstrap(step).await {
                Ok(()) => drop(steps.remove(0)),
                Err(fault) if fault.kind == FaultKind::Outdated && Instant::now() < deadline => {
                    sleep(POLL).await;
                    steps = self.plan().await?.1;
                }
                Err(fault) if fault.kind == FaultKind::Denied => {
                    bail!(
                        "cannot {step}: {fault}. If IAM is another team's, give them the output of --print"
                    )
                }
                Err(fault) => {
                    bail!("cannot {step}: {fault}. Running this again carries on from here")
                }
            }
        }
        Ok(())
    }

    async fn wait_for_addon(&self) -> Result<()> {
        let _spinner = terminal::spinner("waiting for EKS to install the driver");
        let deadline = Instant::now() + ADDON_PATIENCE;
        while self.driver().await?.0 == Some(Addon::Creating) {
            if Instant::now() > deadline {
                terminal::note(
                    "EKS is still installing the driver. The operator will wait for it.",
                );
                break;
            }
            sleep(POLL).await;
        }
        Ok(())
    }
}
