//! The claims and pods of `verify`.

use anyhow::Result;
use efs_operator_commands::recovery::{Outcome, Task};
use efs_operator_commands::verify::{ClassTrial, Trials};
use efs_operator_planner::model::facts::Volume;
use efs_operator_planner::model::names;
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim};
use serde::Serialize;
use serde_json::json;

use crate::cli::recovery::job::{self, Order, Stuck};
use crate::cli::recovery::scratch::Workspace;
use crate::cli::recovery::{PATIENCE, Site, binding, until};
use crate::cli::terminal;

#[derive(Serialize)]
pub struct Check {
    pub title: String,
    pub verdict: Verdict,
    pub details: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Passed,
    Failed,
    Skipped,
}

pub struct Job<'a> {
    pub site: &'a Site,
    pub workspace: &'a Workspace<'a>,
    pub trials: &'a Trials,
}

impl Job<'_> {
    pub async fn run(&self) -> Result<Vec<Check>> {
        self.remove_claims().await?;
        let _bar = terminal::progress("Waiting for the pods".to_owned());
        let mut of_access_point = Vec::new();
        if self
            .trials
            .classes
            .iter()
            .all(|it| it.skipped_because.is_some())
        {
            self.workspace.check_mount().await?;
            of_access_point = self
                .try_claim("a temporary access point", self.workspace.open().await?)
                .await?;
        }
        let of_classes = try_join_all(self.trials.classes.iter().map(|it| self.try_class(it)));
        let (of_classes, of_root) = tokio::try_join!(of_classes, self.try_root())?;
        Ok((of_classes.into_iter().flatten())
            .chain(of_access_point)
            .chain([of_root])
            .collect())
    }

    async fn try_class(&self, class: &ClassTrial) -> Result<Vec<Check>> {
        let (kube, namespace, what) = (
            &self.site.kube,
            &self.site.namespace,
            format!("the class {}", class.name),
        );
        if let Some(why) = &class.skipped_because {
            return Ok(vec![Check {
                title: format!("A pod writes and reads through {what}"),
                verdict: Verdict::Skipped,
                details: vec![why.clone()],
            }]);
        }
        let claim = json!({"metadata": {"name": class.claim}, "spec": {
            "accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}, "storageClassName": class.name,
        }});
        kube.ensure(&kube.within::<PersistentVolumeClaim>(namespace), &claim)
            .await?;
        if self.trials.zones == [None] {
            // Fargate places no pod before that. If it does not come, the pod's diagnosis says why.
            let bound = binding::until_bound(self.site, namespace, &class.claim);
            _ = tokio::time::timeout(self.workspace.jobs.start_timeout(), bound).await;
        }
        self.try_claim(&what, &class.claim).await
    }

    async fn try_claim(&self, what: &str, claim: &str) -> Result<Vec<Check>> {
        let in_zone = async |zone: &Option<String>| {
            let (zone, file) = (
                zone.as_deref(),
                format!(".efs-operator-verify-{:x}", fastrand::u64(..)),
            );
            let name = &self.name_of(&[claim, zone.unwrap_or_default()]);
            let order = Order {
                name,
                claim,
                zone,
                tasks: &[Task::Probe(file)],
                expects_refusal: false,
            };
            let details = match self.workspace.jobs.run(&order).await? {
                Ok(outcomes) => (outcomes.iter().filter(|it| **it != Outcome::Done))
                    .map(|it| format!("It mounted, but: {}", it.trouble()))
                    .collect(),
                Err(stuck) => explain(&stuck),
            };
            let place = zone.map_or(String::new(), |it| format!(" in {it}"));
            anyhow::Ok(judge(
                format!("A pod{place} writes and reads through {what}"),
                details,
            ))
        };
        try_join_all(self.trials.zones.iter().map(in_zone)).await
    }

    async fn try_root(&self) -> Result<Check> {
        let title = "A mount without an access point is refused".to_owned();
        if let Some(why) = self.trials.open_because {
            return Ok(Check {
                title,
                verdict: Verdict::Skipped,
                details: vec![why.to_owned()],
            });
        }
        let (name, id) = (&self.name_of(&[]), &self.trials.file_system.id);
        self.workspace
            .scratch
            .add_claim(name, id, &["ro".to_owned()])
            .await?;
        let zone = self.trials.zones.first().and_then(Option::as_deref);
        let order = Order {
            name,
            claim: name,
            zone,
            tasks: &[],
            expects_refusal: true,
        };
        let details = match self.workspace.jobs.run(&order).await? {
            Err(stuck) if stuck.is_refused() => Vec::new(),
            Err(stuck) => [
                vec!["It was neither refused nor admitted.".to_owned()],
                explain(&stuck),
            ]
            .concat(),
            Ok(_) => vec![format!(
                "It was admitted, so any pod can reach every file. A new policy can take minutes to apply. If this lasts, report it, with what `aws efs describe-file-system-policy --file-system-id {id}` prints."
            )],
        };
        Ok(judge(title, details))
    }

    fn name_of(&self, parts: &[&str]) -> String {
        format!(
            "{}-{}",
            self.workspace.scratch.name,
            &names::digest(parts)[..8]
        )
    }

    /// A new trial does not wait for the last one's volumes, which the driver may be unable to delete.
    async fn remove_claims(&self) -> Result<()> {
        let (site, scratch) = (self.site, self.workspace.scratch);
        job::remove_all(site, &scratch.name).await?;
        scratch.remove_claim(&self.name_of(&[])).await?;
        try_join_all(
            self.trials
                .classes
                .iter()
                .map(|it| scratch.remove_claim(&it.claim)),
        )
        .await?;
        scratch.remove().await
    }

    pub async fn clean_up(&self) -> Result<()> {
        let (site, kube) = (self.site, &self.site.kube);
        self.remove_claims().await?;
        // Each goes with its access point, whatever its class says.
        let is_of_trial = |volume: &&Volume| {
            volume.provisioner.is_some()
                && (self.trials.classes.iter()).any(|it| {
                    it.skipped_because.is_none() && volume.is_for(&site.namespace, &it.claim)
                })
        };
        let are_gone = async || {
            let all = kube.driver_volumes().await?;
            let left = Vec::from_iter(all.iter().map(|it| &it.volume).filter(is_of_trial));
            for volume in left.iter().filter(|it| it.retained) {
                let patch = json!({"spec": {"persistentVolumeReclaimPolicy": "Delete"}});
                kube.merge(&kube.all::<PersistentVolume>(), &volume.name, &patch)
                    .await?;
            }
            Ok(left.is_empty().then_some(()))
        };
        until(
            "the provisioner to delete the trial's volumes",
            PATIENCE,
            are_gone,
        )
        .await
    }
}

fn judge(title: String, details: Vec<String>) -> Check {
    let verdict = if details.is_empty() {
        Verdict::Passed
    } else {
        Verdict::Failed
    };
    Check {
        title,
        verdict,
        details,
    }
}

fn explain(stuck: &Stuck) -> Vec<String> {
    let findings = (stuck.findings.iter()).map(|it| {
        format!(
            "{}: {} Cure: {}",
            <&str>::from(it.reason),
            it.message,
            it.cure
        )
    });
    [format!("The pod did not start: {}", stuck.said)]
        .into_iter()
        .chain(findings)
        .collect()
}
