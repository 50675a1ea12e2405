//! `doctor`, and the Events that explain a failing claim or pod.

mod agreement;
mod events;
mod faults;
mod planting;
mod ready;
mod site;

use std::collections::BTreeSet;
use std::process::Command;

use efs_operator_sandbox::ADMINISTRATOR_KEY;

use crate::support::*;

/// What `doctor -o json` said.
struct Diagnosis {
    code: Option<i32>,
    report: Value,
}

impl Diagnosis {
    async fn of(world: &World) -> Self {
        Self::by(world.cli_command(&["doctor"])).await
    }

    async fn by(mut command: Command) -> Self {
        command.args(["-o", "json"]);
        let outcome = run(command, "").await;
        let (code, report) = (outcome.code, outcome.json());
        Self { code, report }
    }

    fn checks(&self) -> &[Value] {
        self.report["checks"].as_array().unwrap()
    }

    /// The findings of the checks whose name is `chosen`.
    fn findings(&self, chosen: impl Fn(&str) -> bool) -> Vec<&Value> {
        let checks = self.checks().iter().filter(|it| chosen(text(&it["check"])));
        (checks.flat_map(|it| it["findings"].as_array().unwrap())).collect()
    }

    #[track_caller]
    fn assert_healthy(&self, when: &str) {
        let findings = self.findings(|_| true);
        assert!(findings.is_empty(), "{when}: {findings:#?}");
        assert_eq!((self.code, text(&self.report["verdict"])), (Some(0), "ok"));
    }

    #[track_caller]
    fn assert_unknown_for_lack_of(&self, right: &str) {
        let findings = self.findings(|_| true);
        let verdicts = fields(&findings, "verdict");
        assert_eq!(verdicts, ["unknown"].into(), "{right}: {findings:#?}");
        assert_eq!(self.code, Some(2));
        for cure in fields(&findings, "cure") {
            assert_mentions(cure, &[right]);
        }
    }
}

fn fields<'a>(items: &[&'a Value], field: &str) -> BTreeSet<&'a str> {
    items.iter().map(|it| text(&it[field])).collect()
}

const SPEC: &str = "
network: {allow: {vpc: false, clusterSecurityGroup: true}}
volumes: [{name: homes, owner: {uid: 1000, gid: 100}, claims: [{namespace: default, name: homes}]}]";

#[tokio::test]
async fn what_the_operator_made_is_healthy_and_what_may_not_be_read_is_unknown() {
    let mut world = World::standard().await;
    assert_mentions(&world.cli(&["doctor"]).await.success(), &["no EFS class"]);
    world.apply_spec("shared", SPEC).await;
    let id = world.ready("shared").await.file_system_id.unwrap();
    let volume = world.bind_claim("data", "shared").await.name_any();
    site::add_distant_node(&world).await;
    world.operator.kill();

    let healthy = Diagnosis::of(&world).await;
    healthy.assert_healthy("made by the operator");
    let checks: Vec<_> = healthy
        .checks()
        .iter()
        .map(|it| text(&it["check"]))
        .collect();
    assert_eq!(
        checks.join(", "),
        "status, parameters, free GIDs, handles and options, state, policy, access points, \
         mount targets, mount targets' ingress, nodes' egress, network ACLs, VPC DNS, \
         CSIDriver object, node plugin, node plugin's role, controller, pods' credentials, \
         OIDC provider, role's trust, role's permissions, recent events"
    );
    only_a_terminal_gets_colour(&world).await;
    a_name_narrows_the_checks(&world, &id, &volume).await;
    each_denied_aws_read_is_unknown(&world).await;
    each_forbidden_list_is_unknown(&world).await;

    world.apply_spec("unserved", "").await;
    let unserved = world.cli(&["doctor", "unserved"]).await;
    assert_eq!(unserved.code, Some(1));
    assert_mentions(&unserved.stdout, &["StorageNotReady", "No operator"]);
}

#[tokio::test]
async fn an_unusual_set_up_is_healthy_too_and_its_driver_is_found() {
    let setup = World::setup().ipv6().driver_at("kube-system", "efs-ctl");
    let world = setup
        .flags(&["--driver-identity=pod-identity"])
        .start()
        .await;
    let subnet = &world.cluster().subnets[0];
    world
        .add_node("fargate", subnet, Compute::Fargate)
        .await
        .unwrap();
    let one_zone = format!("fileSystem: {{availabilityZone: {}}}{SPEC}", subnet.zone);
    world.apply_spec("shared", &one_zone).await;
    world
        .assert_reports(
            "shared",
            "Ready",
            "DriverCannotProvision",
            &["eks-pod-identity-agent"],
        )
        .await;
    assert!(world.snapshot().await.associations.is_empty());
    world.install_agent().await.unwrap();
    world.ready("shared").await;
    world.assert_claim_works("default", "homes").await;
    Diagnosis::of(&world)
        .await
        .assert_healthy("IPv6, One Zone, Fargate and Pod Identity");
    let printed = world.cli(&["doctor"]).await.success();
    assert_mentions(
        &printed,
        &["It runs as kube-system/efs-ctl", "role's permissions"],
    );

    let remove = [
        "-n",
        "kube-system",
        "delete",
        "daemonset",
        "eks-pod-identity-agent",
    ];
    world.run_kubectl(&remove).await.success();
    world
        .assert_warns("shared", "DriverDisrupted", &["No Pod Identity agent"])
        .await;
    let agentless = Diagnosis::of(&world).await;
    let reasons = fields(&agentless.findings(|_| true), "reason");
    assert_eq!(reasons, ["PodIdentityAgentMissing"].into());
}

async fn only_a_terminal_gets_colour(world: &World) {
    let piped = world.cli(&["doctor"]).await.success();
    assert_mentions(&piped, &["(efs-csi-node-sa) needs no role", "21 ok"]);
    assert!(!piped.contains('\x1b'), "{piped:?}");
    let mut terminal = world.command("python3");
    terminal.args(["-c", "import pty, sys; pty.spawn(sys.argv[1:])", BINARY]);
    terminal
        .args(["doctor", "--cluster-name", "demo"])
        .env("TERM", "xterm");
    assert_mentions(&run(terminal, "").await.success(), &["\x1b[32mok"]);
}

async fn a_name_narrows_the_checks(world: &World, id: &str, volume: &str) {
    let broken = json!({"fileSystemId": "fs-00000000"});
    world
        .apply(&site::class("broken", id, broken))
        .await
        .unwrap();
    for name in ["shared", id, volume] {
        let narrowed = Diagnosis::by(world.cli_command(&["doctor", name])).await;
        narrowed.assert_healthy(name);
        assert!(narrowed.checks().iter().any(|it| it["check"] == "VPC DNS"));
    }
    assert_eq!(world.cli(&["doctor", "broken"]).await.code, Some(1));
    let misspelt = world.cli(&["doctor", "shard"]).await;
    assert_eq!(misspelt.code, Some(1));
    assert_mentions(&misspelt.stderr, &["\"shard\"", "leave the name out"]);
    world
        .run_kubectl(&["delete", "sc", "broken"])
        .await
        .success();
}

async fn each_denied_aws_read_is_unknown(world: &World) {
    let mut calls = world.aws().calls_since(0).await.unwrap().calls;
    calls.retain(|call| call.access_key == ADMINISTRATOR_KEY);
    assert!(calls.iter().all(|call| !call.write), "{calls:#?}");
    let reads: BTreeSet<_> = calls
        .iter()
        .map(|it| (&it.service, &it.operation))
        .collect();
    let page = std::fs::read_to_string(project_path("docs/troubleshooting.md")).unwrap();
    for (service, operation) in reads {
        assert_mentions(&page, &[operation]);
        let denial = Fault::deny().on(&format!("{service}:{operation}"));
        world.aws().inject(denial).await.unwrap();
        Diagnosis::of(world)
            .await
            .assert_unknown_for_lack_of(operation);
        world.aws().clear_faults().await.unwrap();
    }
}

async fn each_forbidden_list_is_unknown(world: &World) {
    let needed = [
        "efsstorages",
        "storageclasses",
        "persistentvolumes",
        "persistentvolumeclaims",
        "csidrivers",
        "csinodes",
        "nodes",
        "pods",
        "serviceaccounts",
        "events",
    ];
    // Each user is named after the one resource that is kept from them.
    for user in needed {
        let allowed = Vec::from_iter(needed.iter().filter(|it| **it != user));
        let version = "rbac.authorization.k8s.io/v1";
        let role = json!({
            "apiVersion": version, "kind": "ClusterRole", "metadata": {"name": user},
            "rules": [{"apiGroups": ["*"], "resources": allowed, "verbs": ["get", "list"]}],
        });
        let binding = json!({
            "apiVersion": version, "kind": "ClusterRoleBinding", "metadata": {"name": user},
            "roleRef": {"kind": "ClusterRole", "name": user},
            "subjects": [{"kind": "User", "name": user}],
        });
        world.apply(&role).await.unwrap();
        world.apply(&binding).await.unwrap();
    }
    for user in needed {
        let file = world.kubeconfig_with(|config| config["users"][0]["user"]["as"] = user.into());
        let mut command = world.cli_command(&["doctor", "--kubeconfig"]);
        command.arg(file.path());
        Diagnosis::by(command)
            .await
            .assert_unknown_for_lack_of(user);
    }
}
