//! Running tasks on a volume's files, in a Job in the operator's namespace.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use efs_operator_commands::doctor::{self, Patient, Verdict};
use efs_operator_commands::recovery::{Outcome, Task};
use efs_operator_planner::checks::Finding;
use efs_operator_planner::model::names::TEMPORARY_LABEL;
use efs_operator_planner::model::words::without_access_point_ids;
use jiff::Timestamp;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{Event, Pod};
use kube::ResourceExt;
use kube::api::{ListParams, LogParams};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{AGAIN, PATIENCE, Site, until};
use crate::cli::values;
use crate::k8s::resources::slim::{self, ZONE_LABEL};

/// Between the clocks of a node and of the machine that runs the command.
const CLOCK_SLACK: Duration = Duration::from_mins(5);
const CONTAINER: &str = "files";

#[derive(clap::Args, Clone, Debug)]
#[command(about = None, long_about = None)]
pub struct JobArgs {
    /// The image of the Jobs that work on files [default: the operator's]
    #[arg(long, value_name = "IMAGE")]
    image: Option<String>,
    /// How long a Job's pod may take to mount its volume and start
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = values::interval)]
    start_timeout: Duration,
}

pub struct Jobs<'a> {
    site: &'a Site,
    label: &'a str,
    /// What they take from the operator's pods, so as to run where those can.
    like_operator: Value,
    image: String,
    start_timeout: Duration,
}

pub struct Order<'a> {
    pub name: &'a str,
    pub claim: &'a str,
    pub zone: Option<&'a str>,
    pub tasks: &'a [Task],
    /// A refused mount is then the end. Otherwise the kubelet gets to try again.
    pub expects_refusal: bool,
}

/// A Job whose pod did not start.
#[derive(Debug)]
pub struct Stuck {
    /// Kubernetes' last words on it.
    pub said: String,
    pub findings: Vec<Finding>,
}

impl Stuck {
    pub fn is_refused(&self) -> bool {
        is_refusal(&self.said)
    }
}

fn is_refusal(said: &str) -> bool {
    said.contains("access denied by server")
}

impl<'a> Jobs<'a> {
    /// Fails unless the person may run them, and admission would take them.
    pub async fn prepare(site: &'a Site, label: &'a str, args: &JobArgs) -> Result<Self> {
        let (kube, namespace) = (&site.kube, &*site.namespace);
        site.require(&[
            ("create list delete", "jobs.batch", Some(namespace)),
            ("list", "pods", Some(namespace)),
            ("get", "pods/log", Some(namespace)),
            ("list", "events", Some(namespace)),
            (
                "create get delete",
                "persistentvolumeclaims",
                Some(namespace),
            ),
            ("create get delete", "persistentvolumes", None),
        ])
        .await?;
        let ours = ListParams::default().labels("app.kubernetes.io/name=efs-operator");
        let pod_of = |it: Deployment| Some(json!(it.spec?.template.spec?));
        let found = kube.list(&kube.within(namespace), ours, pod_of).await;
        let like_operator = found
            .as_ref()
            .ok()
            .and_then(|it| it.first())
            .cloned()
            .unwrap_or_default();
        let usual = like_operator["containers"][0]["image"]
            .as_str()
            .map(str::to_owned);
        let Some(image) = args.image.clone().or(usual) else {
            let why = found.map_or_else(
                |fault| fault.to_string(),
                |_| format!("the namespace {namespace} has no Deployment of it"),
            );
            bail!(
                "nothing was changed, as the operator's image is unknown ({why}): pass --image, or the operator's namespace as --namespace"
            );
        };
        let jobs = Self {
            site,
            label,
            like_operator,
            image,
            start_timeout: args.start_timeout,
        };
        let order = Order {
            name: label,
            claim: label,
            zone: None,
            tasks: &[],
            expects_refusal: false,
        };
        let tried = kube
            .try_out(&kube.within::<Job>(namespace), &jobs.manifest(&order))
            .await;
        tried.with_context(|| format!("nothing was changed, as no Job can be made in {namespace}: check --namespace, and that namespace's quotas and policies"))?;
        Ok(jobs)
    }

    pub fn image(&self) -> &str {
        &self.image
    }

    pub fn start_timeout(&self) -> Duration {
        self.start_timeout
    }

    fn manifest(&self, order: &Order<'_>) -> Value {
        let like = &self.like_operator;
        let labels = json!({TEMPORARY_LABEL: self.label});
        let start_by = Timestamp::now() + self.start_timeout + CLOCK_SLACK;
        let args = ["files".to_owned(), format!("--start-by={start_by:.0}")]
            .into_iter()
            .chain(order.tasks.iter().map(Task::to_argument));
        let container = json!({
            "name": CONTAINER,
            "image": self.image,
            "args": Vec::from_iter(args),
            "workingDir": "/efs",
            "volumeMounts": [{"name": "efs", "mountPath": "/efs"}],
            "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}, "limits": {"memory": "256Mi"}},
            "securityContext": {"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}},
        });
        let mut pod = json!({
            "restartPolicy": "Never",
            // As process 1 it would ignore SIGTERM, and any task may be cut off.
            "terminationGracePeriodSeconds": 1,
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            // The access point decides who it is to EFS.
            "securityContext": {"runAsNonRoot": true, "runAsUser": 65532, "runAsGroup": 65532, "seccompProfile": {"type": "RuntimeDefault"}},
            "imagePullSecrets": like["imagePullSecrets"],
            "tolerations": like["tolerations"],
            "nodeSelector": like["nodeSelector"],
            "containers": [container],
            "volumes": [{"name": "efs", "persistentVolumeClaim": {"claimName": order.claim}}],
        });
        if let Some(zone) = order.zone {
            pod["nodeSelector"] = json!({ZONE_LABEL: zone, "kubernetes.io/os": "linux"});
            // The image is built for one architecture.
            if let Some(arch) = like["nodeSelector"].get("kubernetes.io/arch") {
                pod["nodeSelector"]["kubernetes.io/arch"] = arch.clone();
            }
        }
        let metadata =
            json!({"labels": labels, "annotations": {"karpenter.sh/do-not-disrupt": "true"}});
        json!({
            "metadata": {"name": order.name, "labels": labels},
            // If the command is killed, the pod must not hold the claim for ever.
            "spec": {"backoffLimit": 0, "ttlSecondsAfterFinished": 600, "template": {"metadata": metadata, "spec": pod}},
        })
    }

    /// One outcome for each task. The Job stays until [`remove_all`].
    pub async fn run(&self, order: &Order<'_>) -> Result<Result<Vec<Outcome>, Stuck>> {
        let (kube, namespace, name) = (&self.site.kube, &*self.site.namespace, order.name);
        kube.ensure(&kube.within::<Job>(namespace), &self.manifest(order))
            .await?;
        let (start, mut has_started) = (Instant::now(), false);
        let its_pods =
            ListParams::default().labels(&format!("batch.kubernetes.io/job-name={name}"));
        let look = async || {
            let pod = kube
                .list(&kube.within(namespace), its_pods.clone(), Some::<Pod>)
                .await?
                .pop();
            let status = json!(pod.as_ref().map(|it| &it.status));
            let containers = status["containerStatuses"].as_array().into_iter().flatten();
            let state = containers
                .filter(|it| it["name"] == CONTAINER)
                .map(|it| &it["state"])
                .next()
                .unwrap_or(&Value::Null);
            if let (Some(pod), Some(code)) = (&pod, state["terminated"]["exitCode"].as_i64()) {
                return self.outcomes(pod, code, order).await.map(|it| Some(Ok(it)));
            }
            has_started |= state["running"].is_object();
            ensure!(
                status["phase"] != "Failed" && (pod.is_some() || !has_started),
                "the pod of the Job {namespace}/{name} was stopped. {AGAIN}"
            );
            if let Some(reason) = state["waiting"]["reason"]
                .as_str()
                .filter(|it| it.contains("Image") && *it != "ErrImagePull")
            {
                bail!(
                    "the image {} cannot be pulled ({reason}): pass one that the nodes can pull as --image",
                    self.image
                );
            }
            let is_overdue = start.elapsed() > self.start_timeout;
            if has_started || !(is_overdue || order.expects_refusal) {
                return Ok(None);
            }
            let said = self.last_warning(pod.as_ref(), name).await?;
            let is_end = is_overdue || is_refusal(&said);
            let findings = match &pod {
                Some(pod) if is_overdue => self.diagnose(&pod.name_any()).await,
                _ => Vec::new(),
            };
            Ok(is_end.then_some(Err(Stuck { said, findings })))
        };
        until("the Job", Duration::MAX, look).await
    }

    async fn outcomes(&self, pod: &Pod, exit_code: i64, order: &Order<'_>) -> Result<Vec<Outcome>> {
        let kube = &self.site.kube;
        let (pods, name) = (kube.within::<Pod>(&self.site.namespace), pod.name_any());
        let params = LogParams {
            container: Some(CONTAINER.to_owned()),
            ..Default::default()
        };
        let log = kube
            .request("get pods/log", pods.logs(&name, &params))
            .await;
        let log = log.with_context(|| format!("cannot read the log of the pod {name}. {AGAIN}"))?;
        let outcomes = Vec::from_iter(log.lines().filter_map(|it| serde_json::from_str(it).ok()));
        ensure!(
            exit_code == 0 && outcomes.len() == order.tasks.len(),
            "the pod {name} ended with the status {exit_code}, saying {:?}: check that {} is an image of efs-operator {}, or pass --image. {AGAIN}",
            String::from_iter(
                log.lines()
                    .find(|it| !it.starts_with(['"', '{']))
                    .unwrap_or_default()
                    .chars()
                    .take(300)
            ),
            self.image,
            env!("CARGO_PKG_VERSION"),
        );
        Ok(outcomes)
    }

    /// Of the pod, or of the Job if it could make none.
    async fn last_warning(&self, pod: Option<&Pod>, job: &str) -> Result<String> {
        let (kube, name) = (
            &self.site.kube,
            pod.map_or(job.to_owned(), ResourceExt::name_any),
        );
        let about =
            ListParams::default().fields(&format!("type=Warning,involvedObject.name={name}"));
        let is_ours = |it: &Event| {
            it.reporting_component
                .as_ref()
                .is_some_and(|it| it.contains("efs-operator"))
        };
        let keep = |it: Event| (!is_ours(&it)).then(|| (it.creation_timestamp(), it.message));
        let last = kube
            .list(&kube.within(&self.site.namespace), about, keep)
            .await?
            .into_iter()
            .max();
        let said = last.and_then(|(_, message)| message);
        Ok(without_access_point_ids(
            said.as_deref().unwrap_or("no Event says why"),
        ))
    }

    async fn diagnose(&self, name: &str) -> Vec<Finding> {
        let (site, now) = (self.site, Timestamp::now());
        let patient = Patient::Pod {
            namespace: &site.namespace,
            name,
        };
        let report = site
            .ask(|world| doctor::examine(world, &site.settings, patient, now))
            .await;
        let mut findings = Vec::from_iter(report.checks.into_iter().flat_map(|it| it.findings));
        findings.retain(|it| it.verdict == Verdict::Fault);
        findings.sort();
        findings.dedup();
        findings
    }
}

/// Returns once their pods have gone too.
pub async fn remove_all(site: &Site, label: &str) -> Result<()> {
    let (kube, labelled) = (&site.kube, labelled(label));
    let (jobs, pods) = (
        kube.within::<Job>(&site.namespace),
        kube.within::<Pod>(&site.namespace),
    );
    for name in kube
        .list(&jobs, labelled.clone(), |it| Some(it.name_any()))
        .await?
    {
        kube.remove(&jobs, &name).await?;
    }
    let are_gone = async || {
        Ok(kube
            .list(&pods, labelled.clone(), |_| Some(()))
            .await?
            .is_empty()
            .then_some(()))
    };
    until("a Job's pod to end", PATIENCE, are_gone).await
}

pub async fn is_any_active(site: &Site, label: &str) -> Result<bool> {
    let is_active = |pod: Pod| (!slim::has_finished(&pod)).then_some(());
    Ok(!site
        .kube
        .list(
            &site.kube.within(&site.namespace),
            labelled(label),
            is_active,
        )
        .await?
        .is_empty())
}

fn labelled(label: &str) -> ListParams {
    ListParams::default().labels(&format!("{TEMPORARY_LABEL}={label}"))
}
