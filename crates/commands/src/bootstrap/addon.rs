//! Whether `bootstrap` installs the driver.

use super::role::{BootstrapStep, DRIVER_ADDON};
use efs_operator_planner::model::Settings;

/// The driver's EKS add-on.
#[derive(Clone, Debug, PartialEq)]
pub enum Addon {
    Creating,
    /// Running or not: with no nodes yet it is degraded, and recovers by itself.
    Installed,
    /// Why, in EKS's words.
    Failed(String),
}

/// `workloads` are those of the driver, however they were installed. The CSIDriver object proves
/// nothing, as EKS makes it in every cluster.
pub fn driver_step(
    settings: &Settings,
    addon: Option<&Addon>,
    workloads: &[String],
) -> Result<Option<BootstrapStep>, String> {
    let usual = Settings::new(&settings.cluster_name, &settings.region);
    let is_where_usual = settings.driver_namespace == usual.driver_namespace
        && settings.driver_service_account == usual.driver_service_account;
    match addon {
        Some(Addon::Failed(why)) => Err(format!(
            "The add-on {DRIVER_ADDON} failed: {why}. Remove the cause, run `aws eks delete-addon --cluster-name {} \
             --addon-name {DRIVER_ADDON} --preserve`, and try again.",
            settings.cluster_name
        )),
        Some(_) => Ok(None),
        None if !workloads.is_empty() => Ok(None),
        None if !is_where_usual => Err(format!(
            "The add-on runs as {}/{}. Drop --driver-namespace and --driver-service-account, or install the driver \
             with Helm.",
            usual.driver_namespace, usual.driver_service_account
        )),
        None => Ok(Some(BootstrapStep::InstallDriver {
            cluster: settings.cluster_name.clone(),
            tags: settings.cluster_tags(),
        })),
    }
}
