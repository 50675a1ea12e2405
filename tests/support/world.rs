//! Setting up a sandbox with the operator in it.

use std::ops::Deref;

use efs_operator_sandbox::aws::NewCluster;
use efs_operator_sandbox::driver::Driver;
use efs_operator_sandbox::nodes::Compute;
use efs_operator_sandbox::operator::Operator;
use efs_operator_sandbox::{Installed, Options, Sandbox};

use super::Mark;

pub const BINARY: &str = env!("CARGO_BIN_EXE_efs-operator");

/// How a world differs from [`World::standard`].
#[must_use]
pub struct Setup {
    options: Options,
    nodes: Option<Compute>,
    driver: Option<Driver>,
    flags: Vec<String>,
    running: bool,
}

impl Setup {
    /// More flags for `efs-operator run`.
    pub fn flags(mut self, flags: &[&str]) -> Self {
        self.flags.extend(flags.iter().map(ToString::to_string));
        self
    }

    /// The operator waits for `world.operator.start()`.
    pub fn stopped(mut self) -> Self {
        self.running = false;
        self
    }

    pub fn without_driver(mut self) -> Self {
        self.driver = None;
        self
    }

    /// Installs the driver elsewhere, and tells the operator.
    pub fn driver_at(mut self, namespace: &str, account: &str) -> Self {
        self.driver = Some(Driver::new(namespace, account));
        self.flags(&[
            "--driver-namespace",
            namespace,
            "--driver-service-account",
            account,
        ])
    }

    /// No nodes, no driver and no running operator, for a test of a command alone.
    pub fn empty(mut self) -> Self {
        self.nodes = None;
        self.without_driver().stopped()
    }

    pub fn fargate(mut self) -> Self {
        self.nodes = Some(Compute::Fargate);
        self
    }

    pub fn ipv6(mut self) -> Self {
        self.options.cluster.ip_family = "ipv6";
        self
    }

    /// Another cluster in the account of `other`, and in its VPC if `same_vpc`.
    pub fn beside(mut self, other: &World, name: &str, same_vpc: bool) -> Self {
        self.options.account = Some(other.aws().clone());
        self.options.cluster = NewCluster {
            name: name.to_owned(),
            vpc_id: same_vpc.then(|| other.cluster().vpc_id.clone()),
            ..self.options.cluster
        };
        self
    }

    /// No CRD, no RBAC and no running operator.
    pub fn uninstalled(mut self) -> Self {
        self.options.installed = Installed::Nothing;
        self.stopped()
    }

    pub async fn start(self) -> World {
        // Operators that share an account need access keys of their own.
        let name = match self.options.account {
            None => "operator".to_owned(),
            Some(_) => format!("operator-{}", self.options.cluster.name),
        };
        let sandbox = Sandbox::start(self.options).await.unwrap();
        if let Some(compute) = self.nodes {
            sandbox.add_nodes(compute).await.unwrap();
        }
        if let Some(driver) = &self.driver {
            sandbox.install_driver(driver).await.unwrap();
        }
        let mut operator = new_operator(&sandbox, &name, self.flags).await;
        if self.running {
            operator.start().await.unwrap();
        }
        World {
            operator,
            sandbox,
            may_be_forbidden: false,
        }
    }
}

async fn new_operator(sandbox: &Sandbox, name: &str, flags: Vec<String>) -> Operator {
    let mut operator = Operator::new(sandbox, BINARY, name, flags).await.unwrap();
    // An unoptimised build spends most of its start on the system's roots, and no test needs them.
    operator.certificate = Some(sandbox.control_plane().certificate().to_owned());
    operator
}

/// A [`Sandbox`], whose methods it has too, and an operator.
pub struct World {
    pub operator: Operator,
    pub sandbox: Sandbox,
    may_be_forbidden: bool,
}

impl World {
    /// The cluster `demo`, a node in each of three zones, the driver, and a running operator.
    pub async fn standard() -> Self {
        Self::setup().start().await
    }

    pub fn setup() -> Setup {
        Setup {
            options: Options::default(),
            nodes: Some(Compute::Ec2),
            driver: Some(Driver::default()),
            flags: Vec::new(),
            running: true,
        }
    }

    /// Starts another replica, with the same flags.
    pub async fn replica(&self, name: &str) -> Operator {
        let flags = self.operator.flags.clone();
        let mut replica = new_operator(self, name, flags).await;
        replica.start().await.unwrap();
        replica
    }

    /// Restarts the operator with these flags and no others. Gives the moment between the two runs.
    pub async fn restart_with(&mut self, flags: &[&str]) -> Mark {
        self.operator.kill();
        let mark = self.mark().await;
        self.operator.flags = flags.iter().map(ToString::to_string).collect();
        self.operator.restart().await.unwrap();
        mark
    }

    /// The same, with a new access key, so that no late call of the first run counts as the second's.
    pub async fn restart_apart(&mut self, flags: &[&str]) -> Mark {
        self.operator.name += "-again";
        self.restart_with(flags).await
    }

    /// Without this, a test fails at its end if RBAC refused the operator anything.
    pub fn expect_rbac_refusals(&mut self) {
        self.may_be_forbidden = true;
    }
}

impl Deref for World {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        assert!(
            !self.operator.log().contains("panicked at"),
            "the operator panicked"
        );
        let refusals = self
            .operator
            .api
            .requests()
            .into_iter()
            .filter_map(|it| it.refusal);
        let forbidden: Vec<_> = refusals
            .filter(|it| it.contains("is forbidden: User"))
            .collect();
        assert!(
            forbidden.is_empty() || self.may_be_forbidden,
            "config/rbac does not allow what the operator did: {forbidden:#?}"
        );
    }
}
