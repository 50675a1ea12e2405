//! Feeds the planner's bootstrap, and takes its steps until none is left.

use std::time::Duration;

use anyhow::{Result, bail};
use efs_operator_commands::bootstrap::role;
use efs_operator_commands::bootstrap::role::{Addon, BootstrapStep, OperatorRole};
use efs_operator_planner::model::{FaultKind, Settings};
use tokio::time::{Instant, sleep};

use crate::aws::Aws;
use crate::cli::terminal;

/// A new role takes a while to reach all of IAM, and EKS.
const IAM_PATIENCE: Duration = Duration::from_secs(120);
const ADDON_PATIENCE: Duration = Duration::from_secs(600);
const POLL: Duration = Duration::from_secs(2);

pub struct Job<'a> {
    pub aws: &'a Aws,
    pub settings: &'a Settings,
    pub role: OperatorRole,
    pub is_eks: bool,
    /// The driver's workloads, if it is to be installed where there are none.
    pub workloads: Option<Vec<String>>,
}

impl Job<'_> {
    /// The role's ARN, and the steps that are left.
    pub async fn plan(&self) -> Result<(String, Vec<BootstrapStep>)> {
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
        let step = role::driver_step(self.settings, addon.as_ref(), workloads);
        Ok((addon, step.map_err(anyhow::Error::msg)?))
    }

    pub async fn carry_out(&self, mut steps: Vec<BootstrapStep>) -> Result<()> {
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

    pub async fn wait_for_addon(&self) -> Result<()> {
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
