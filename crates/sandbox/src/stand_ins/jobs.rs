//! The kubelet, for a Job's pod: it mounts the claim, runs the real program on its folder, and serves the log.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use axum::extract::{self, State};
use axum::serve::Listener;
use axum::{Router, routing};
use futures::channel::oneshot;
use futures::future;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::{ListParams, Patch};
use kube::{Resource, ResourceExt};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::kubelet::running;
use super::tls::TlsListener;
use crate::claims::Mount;
use crate::process::{Process, isolated, read_log, scratch_folder};
use crate::{Lock, Sandbox};

const JOB_LABEL: &str = "batch.kubernetes.io/job-name";

pub(super) fn is_of_job(pod: &Pod) -> bool {
    pod.labels().contains_key(JOB_LABEL)
}

/// Jobs run until this is dropped.
pub struct JobRunner {
    kubelet: Arc<Kubelet>,
    _server: tokio::task::JoinSet<()>,
    thread: Option<(oneshot::Sender<()>, std::thread::JoinHandle<()>)>,
}

impl Drop for JobRunner {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.thread.take() {
            drop(stop);
            _ = thread.join();
        }
    }
}

impl JobRunner {
    /// Until this is called with `None`, no pod starts that has the text in an argument.
    pub fn hold(&self, text: Option<&'static str>) {
        *self.kubelet.held.locked() = text;
    }

    /// The process ids of the containers that run now.
    pub fn processes(&self) -> Vec<u32> {
        self.kubelet
            .running
            .locked()
            .values()
            .map(|it| it.id())
            .collect()
    }
}

struct Kubelet {
    sandbox: Sandbox,
    image: String,
    program: PathBuf,
    port: u16,
    logs: TempDir,
    /// By the pod's name.
    running: Mutex<HashMap<String, Arc<Process>>>,
    held: Mutex<Option<&'static str>>,
}

impl Sandbox {
    /// `program` is the entry point of `image`, and no other image can be pulled.
    pub async fn run_jobs(&self, image: &str, program: impl AsRef<Path>) -> Result<JobRunner> {
        let (listener, _) = TlsListener::bind().await?;
        let kubelet = Arc::new(Kubelet {
            sandbox: self.clone(),
            image: image.to_owned(),
            program: program.as_ref().to_owned(),
            port: listener.local_addr()?.port(),
            logs: scratch_folder("pod-logs")?,
            running: Mutex::default(),
            held: Mutex::default(),
        });
        let log = async |State(logs): State<PathBuf>, extract::Path((_, pod, _)): extract::Path<(String, String, String)>| {
            read_log(&logs.join(pod))
        };
        let router = Router::new().route(
            "/containerLogs/{namespace}/{pod}/{container}",
            routing::get(log),
        );
        let server = axum::serve(listener, router.with_state(kubelet.logs.path().to_owned()));
        let (this, (stop, stopped)) = (kubelet.clone(), oneshot::channel::<()>());
        // On a thread of its own, as the compiler cannot tell that judging a mount is `Send`.
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let thread = std::thread::spawn(move || {
            runtime.block_on(future::select(stopped, Box::pin(this.tend_for_ever())));
        });
        Ok(JobRunner {
            kubelet,
            _server: tokio::task::JoinSet::from_iter([async { drop(server.await) }]),
            thread: Some((stop, thread)),
        })
    }
}

impl Kubelet {
    async fn tend_for_ever(&self) {
        loop {
            if let Err(error) = self.tend_all().await {
                self.sandbox.stand_ins().note("Job", &error);
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    async fn tend_all(&self) -> Result<()> {
        let unfinished = ListParams::default()
            .labels(JOB_LABEL)
            .fields("status.phase!=Succeeded,status.phase!=Failed");
        let pods = self.sandbox.all::<Pod>().list(&unfinished).await?.items;
        let is_wanted = |name: &String| {
            pods.iter()
                .any(|it| it.name_any() == *name && it.metadata.deletion_timestamp.is_none())
        };
        self.running.locked().retain(|name, _| is_wanted(name));
        for pod in pods.iter().filter(|it| is_wanted(&it.name_any())) {
            let process = self.running.locked().get(&pod.name_any()).cloned();
            let status = match (
                process,
                pod.spec.as_ref().and_then(|it| it.node_name.as_ref()),
            ) {
                (Some(process), _) => process
                    .exit_status()?
                    .map(|it| ended(pod, it.code().unwrap_or(137))),
                (None, Some(node)) => self.start(pod, node).await?,
                (None, None) => None,
            };
            if let Some(status) = status {
                let pods = self
                    .sandbox
                    .namespaced::<Pod>(&pod.namespace().unwrap_or_default());
                pods.patch_status(
                    &pod.name_any(),
                    &Default::default(),
                    &Patch::Merge(json!({"status": status})),
                )
                .await?;
            }
        }
        Ok(())
    }

    /// Gives the pod's new status, if it has one.
    async fn start(&self, pod: &Pod, node: &str) -> Result<Option<Value>> {
        let (sandbox, namespace) = (&self.sandbox, pod.namespace().unwrap_or_default());
        let spec = pod.spec.as_ref().context("a pod has no spec")?;
        let (container, claim) = (
            &spec.containers[0],
            json!(spec.volumes)[0]["persistentVolumeClaim"]["claimName"].take(),
        );
        let claim = claim
            .as_str()
            .context("the sandbox runs only Jobs whose first volume is a claim")?;
        let mount_path = container
            .volume_mounts
            .iter()
            .flatten()
            .map(|it| &it.mount_path)
            .next();
        ensure!(
            container.working_dir.as_ref() == mount_path,
            "the sandbox runs only Jobs that work in their volume"
        );
        match sandbox.mount(&namespace, claim, node).await? {
            Mount::Mounted => {}
            Mount::Failed(why) if !why.contains("is not bound") => {
                return self.fail_mount(pod, &why).await.map(|()| None);
            }
            Mount::Failed(_) | Mount::NotScheduled => return Ok(None),
        }
        if container.image.as_ref() != Some(&self.image) {
            return Ok(Some(with_state(
                pod,
                "Pending",
                json!({"waiting": {"reason": "ImagePullBackOff"}}),
            )));
        }
        self.offer_logs(node).await?;
        let args = Vec::from_iter(container.args.iter().flatten());
        ensure!(
            args.iter().all(|it| !it.contains('$')),
            "Kubernetes would expand a $ in an argument"
        );
        let is_held = |text| args.iter().any(|it| it.contains(text));
        if self.held.locked().is_some_and(is_held) {
            return Ok(None);
        }
        let mut command = isolated(&self.program, self.logs.path());
        command
            .args(args)
            .current_dir(sandbox.folder_of(&namespace, claim).await?);
        let process = Process::spawn(&mut command, self.logs.path().join(pod.name_any()))?;
        self.running.locked().insert(pod.name_any(), process.into());
        Ok(Some(running(spec)))
    }

    async fn offer_logs(&self, name: &str) -> Result<()> {
        let nodes = self.sandbox.all::<Node>();
        let mut addresses = nodes
            .get(name)
            .await?
            .status
            .and_then(|it| it.addresses)
            .unwrap_or_default();
        addresses.retain(|it| it.type_ != "ExternalIP");
        addresses.push(serde_json::from_value(
            json!({"type": "ExternalIP", "address": "127.0.0.1"}),
        )?);
        let status = json!({"addresses": addresses, "daemonEndpoints": {"kubeletEndpoint": {"Port": self.port}}});
        nodes
            .patch_status(
                name,
                &Default::default(),
                &Patch::Merge(json!({"status": status})),
            )
            .await?;
        Ok(())
    }

    async fn fail_mount(&self, pod: &Pod, why: &str) -> Result<()> {
        let message = match why.contains("access denied by server") {
            true => "mount.nfs4: access denied by server while mounting 127.0.0.1:/",
            false => "rpc error: code = DeadlineExceeded desc = context deadline exceeded",
        };
        let event = json!({
            "apiVersion": "v1", "kind": "Event",
            "metadata": {"name": format!("{}.mount", pod.name_any()), "namespace": pod.namespace()},
            "involvedObject": {"kind": "Pod", "namespace": pod.namespace(), "name": pod.name_any(), "uid": pod.meta().uid},
            "type": "Warning", "reason": "FailedMount", "source": {"component": "kubelet"}, "count": 1,
            "message": format!("MountVolume.SetUp failed for volume \"efs\" : Could not mount: {message}"),
            "lastTimestamp": pod.creation_timestamp(),
        });
        self.sandbox.apply(&event).await.map(drop)
    }
}

fn ended(pod: &Pod, code: i32) -> Value {
    let phase = if code == 0 { "Succeeded" } else { "Failed" };
    with_state(
        pod,
        phase,
        json!({"terminated": {"exitCode": code, "finishedAt": crate::now()}}),
    )
}

fn with_state(pod: &Pod, phase: &str, state: Value) -> Value {
    let container = &json!(pod.spec)["containers"][0];
    let status = json!({"name": container["name"], "image": container["image"], "imageID": "", "restartCount": 0, "ready": false, "state": state});
    json!({"phase": phase, "conditions": [], "containerStatuses": [status]})
}
