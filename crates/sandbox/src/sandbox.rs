//! One EKS cluster: a control plane, its stand-ins, and the account that it runs in.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use anyhow::Result;
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::api::DynamicObject;
use kube::{Api, Client, Resource};
use serde_json::{Value, json};

use crate::aws::{Aws, Cluster, NewCluster};
use crate::background::{self, Task};
use crate::pool::{Loan, Pool};
use crate::stand_ins::{Behaviour, StandIns};
use crate::{ControlPlane, Installed, Lock, install, manifests, wait};

/// The access key of [`Sandbox::command`].
pub const ADMINISTRATOR_KEY: &str = "administrator";

#[derive(Clone, Default)]
pub struct Options {
    pub cluster: NewCluster,
    pub installed: Installed,
    /// A control plane that nothing has used before or will use afterwards.
    pub exclusive: bool,
    /// Like `exclusive`, with Kubernetes' usual pause between the binder's rounds.
    pub large: bool,
    /// Another sandbox's account, instead of an empty one.
    pub account: Option<Aws>,
}

/// A cluster with no nodes and no driver yet. Clones share it.
#[derive(Clone)]
pub struct Sandbox(Arc<Parts>);

struct Parts {
    _tasks: Vec<Task>,
    stand_ins: Arc<StandIns>,
    client: Client,
    ipv6: bool,
    control_plane: Arc<Loan<ControlPlane>>,
}

impl Sandbox {
    pub async fn start(options: Options) -> Result<Self> {
        let account = async {
            let aws = match &options.account {
                Some(aws) => aws.clone(),
                None => Aws::start().await?,
            };
            let cluster = aws.create_cluster(&options.cluster).await?;
            anyhow::Ok((aws, cluster))
        };
        let (control_plane, (aws, cluster)) =
            tokio::try_join!(borrow_control_plane(&options), account)?;
        let control_plane = Arc::new(control_plane);
        let plane = control_plane.clone();
        let (tasks, stand_ins) = background::run(async move {
            let client = plane.client().await?;
            let (behaviour, errors) = Default::default();
            let stand_ins = Arc::new(StandIns {
                client,
                aws,
                cluster,
                behaviour,
                errors,
            });
            Ok((stand_ins.clone().start().await?, stand_ins))
        })
        .await?;
        Ok(Self(Arc::new(Parts {
            _tasks: tasks,
            stand_ins,
            client: control_plane.client().await?,
            ipv6: options.cluster.ip_family == "ipv6",
            control_plane,
        })))
    }

    pub fn aws(&self) -> &Aws {
        &self.0.stand_ins.aws
    }

    pub fn cluster(&self) -> &Cluster {
        &self.0.stand_ins.cluster
    }

    pub fn control_plane(&self) -> &ControlPlane {
        &self.0.control_plane
    }

    /// An administrator's client.
    pub fn client(&self) -> &Client {
        &self.0.client
    }

    pub fn all<K: Resource<DynamicType = ()>>(&self) -> Api<K> {
        Api::all(self.client().clone())
    }

    pub fn namespaced<K>(&self, namespace: &str) -> Api<K>
    where
        K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
    {
        Api::namespaced(self.client().clone(), namespace)
    }

    pub fn efs_storages(&self) -> Api<DynamicObject> {
        manifests::efs_storages(self.client())
    }

    /// Server-side apply.
    pub async fn apply(&self, object: &Value) -> Result<DynamicObject> {
        manifests::apply(self.client(), object).await
    }

    /// Creates a namespace if it is missing, and waits until it can hold pods.
    pub async fn create_namespace(&self, name: &str) -> Result<()> {
        self.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}))
            .await?;
        let accounts = self.namespaced::<ServiceAccount>(name);
        wait::until("the default account", || async {
            Ok(accounts.get_opt("default").await?.map(drop))
        })
        .await
    }

    /// Changes how the stand-ins behave, such as `sandbox.behave(|it| it.bare_pods = 2)`.
    pub fn behave(&self, change: impl FnOnce(&mut Behaviour)) {
        change(&mut self.0.stand_ins.behaviour.locked());
    }

    /// The last error of each stand-in, for a failure's report.
    pub fn stand_in_errors(&self) -> BTreeMap<String, String> {
        self.0.stand_ins.errors.locked().clone()
    }

    /// `program` as an administrator of this cluster and this account, and of no other.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = self.control_plane().command(program);
        command.envs(self.aws().environment(ADMINISTRATOR_KEY));
        command
    }

    pub fn kubectl(&self) -> Result<Command> {
        Ok(self.command(install::kubernetes_program("kubectl")?))
    }

    pub(crate) fn stand_ins(&self) -> &StandIns {
        &self.0.stand_ins
    }

    pub(crate) fn is_ipv6(&self) -> bool {
        self.0.ipv6
    }
}

async fn borrow_control_plane(options: &Options) -> Result<Loan<ControlPlane>> {
    static INSTALLED: Pool<ControlPlane> = Pool::new();
    static BARE: Pool<ControlPlane> = Pool::new();
    if options.large {
        return Ok(Loan::new(
            ControlPlane::start_large(options.installed).await?,
            None,
        ));
    }
    let pool = match options.installed {
        _ if options.exclusive => None,
        Installed::CrdAndRbac => Some(&INSTALLED),
        Installed::Nothing => Some(&BARE),
    };
    while let Some(mut used) = pool.and_then(Pool::take) {
        if used.reset().await.is_ok() {
            return Ok(Loan::new(used, pool));
        }
    }
    Ok(Loan::new(
        ControlPlane::start(options.installed).await?,
        pool,
    ))
}
