//! Single checks, each on the few facts that it needs.

use std::net::Ipv4Addr;
use std::sync::Arc;

use efs_operator_planner::iam::document;
use efs_operator_planner::model::facts::*;
use efs_operator_planner::model::{Fact, Observed, Read, Source};
use serde_json::{Value, json};

use super::*;

const ID: &str = "fs-01234567";

/// A question gets the first fact of its name, whatever its keys.
struct Facts(Vec<Fact>);

impl Source for Facts {
    fn get(&self, read: &Read) -> Option<Observed<Fact>> {
        let name = |text: String| text.split([' ', '(']).next().map(str::to_owned);
        let asked = name(match read {
            Read::Aws(read) => format!("{read:?}"),
            Read::Kube(read) => format!("{read:?}"),
        });
        let mut facts = self.0.iter();
        facts
            .find(|it| name(format!("{it:?}")) == asked)
            .cloned()
            .map(Ok)
    }
}

fn volume() -> Volume {
    Volume {
        name: "pv".into(),
        source: VolumeSource::from_handle(ID, &[]),
        claim: Some(ClaimRef::default()),
        ..Default::default()
    }
}

fn volumes(attributes: Tags) -> Fact {
    let volume = DriverVolume {
        volume: Volume {
            mount_target_ip: attributes.get("mounttargetip").cloned(),
            ..volume()
        },
        handle: ID.into(),
        attributes,
        ..Default::default()
    };
    Fact::DriverVolumes(vec![volume].into())
}

/// In a cluster with one volume, unless `facts` say otherwise.
fn outcome(check: &str, mut facts: Vec<Fact>) -> Check {
    facts.extend([
        volumes(Tags::new()),
        Fact::Classes(Arc::default()),
        Fact::Cluster(Some(EksCluster::default()).into()),
        Fact::FileSystem(Some(FileSystem::default()).into()),
    ]);
    let report = examine(
        &World::new(&Facts(facts)),
        &Settings::new("demo", "eu-west-1"),
        None,
    );
    report
        .checks
        .into_iter()
        .find(|it| it.check == check)
        .unwrap()
}

#[test]
fn a_file_system_is_lost_only_where_its_cluster_is_found() {
    let absent = || Fact::FileSystem(Arc::default());
    assert_eq!(outcome("state", vec![absent()]).verdict, Verdict::Fault);
    let elsewhere = outcome("state", vec![absent(), Fact::Cluster(Arc::default())]);
    assert_eq!(elsewhere.verdict, Verdict::Unknown);
    assert!(elsewhere.findings[0].cure.contains("AWS_PROFILE"));
}

#[test]
fn the_cure_of_a_policy_opens_no_more_than_mounts_need() {
    let statement = |effect, condition| json!({"Effect": effect, "Principal": "*", "Action": "*", "Condition": condition});
    let cure = |statements: Vec<Value>| {
        let policy = Fact::Policy(Some(document::document(statements)).into());
        let cure = outcome("policy", vec![policy]).findings.remove(0).cure;
        ["AccessedViaMountTarget", "Deny", "option iam"].map(|words| cure.contains(words))
    };
    let only_tls = statement("Deny", json!({"Bool": {"aws:SecureTransport": "false"}}));
    assert_eq!(cure(vec![only_tls]), [true, false, true]);
    let both = ["Allow", "Deny"].map(|effect| statement(effect, json!({})));
    assert_eq!(cure(both.into()), [false, true, true]);
}

#[test]
fn following_a_volumes_cure_changes_neither_its_directory_nor_its_rights() {
    let cure = |attributes: Tags, mode: &str| {
        let access_modes = [mode.to_owned()].into();
        let volume = DriverVolume {
            volume: volume(),
            handle: ID.into(),
            attributes,
            access_modes,
        };
        let facts = vec![Fact::DriverVolumes(vec![volume].into())];
        outcome("handles and options", facts)
            .findings
            .remove(0)
            .cure
    };
    let of_path = cure([("path".into(), "/reports".into())].into(), "ReadWriteMany");
    assert!(
        of_path.starts_with("Move its value into the handle"),
        "{of_path}"
    );
    let of_mode = cure(Tags::new(), "ReadOnlyMany");
    assert!(
        of_mode.contains("the mount option ro") && of_mode.contains("Retain"),
        "{of_mode}"
    );
}

#[test]
fn a_volume_or_class_that_would_take_every_file_with_it_is_found() {
    let reasons = |check, deletes_directories| {
        let volume = Volume {
            source: VolumeSource::from_handle(&format!("{ID}::fsap-01234567"), &[]),
            ..volume()
        };
        let parameters = [
            ("fileSystemId", ID),
            ("subPathPattern", "/"),
            ("ensureUniqueDirectory", "false"),
        ];
        let class = Class {
            provisioner: names::CSI_DRIVER.into(),
            parameters: parameters
                .map(|(key, value)| (key.into(), value.into()))
                .into(),
            ..Default::default()
        };
        let facts = vec![
            Fact::DriverVolumes(
                vec![DriverVolume {
                    volume,
                    ..Default::default()
                }]
                .into(),
            ),
            Fact::Classes(vec![class].into()),
            Fact::AccessPoints(
                vec![AccessPoint {
                    id: "fsap-01234567".into(),
                    is_at_root: true,
                    ..Default::default()
                }]
                .into(),
            ),
            Fact::DriverPods(
                vec![DriverPod {
                    deletes_directories,
                    ..Default::default()
                }]
                .into(),
            ),
        ];
        Vec::from_iter(outcome(check, facts).findings.iter().map(|it| it.reason))
    };
    for check in ["access points", "parameters"] {
        assert!(
            reasons(check, true).contains(&Cause::RootWouldBeDeleted),
            "{check}"
        );
        assert!(
            !reasons(check, false).contains(&Cause::RootWouldBeDeleted),
            "{check}"
        );
    }
}

fn host(name: &str) -> Host {
    Host {
        name: name.into(),
        is_up: true,
        ..Default::default()
    }
}

fn plugin_on(node: &str) -> PluginPod {
    let pod = DriverPod {
        ready: true,
        credentials: PodCredentials::PodIdentity,
        ..Default::default()
    };
    PluginPod {
        pod,
        node: Some(node.into()),
        ..Default::default()
    }
}

#[test]
fn only_a_linux_node_that_is_up_needs_the_plugin() {
    let verdict = |hosts: Vec<Host>, pods: Vec<PluginPod>| {
        let facts = vec![Fact::Hosts(hosts.into()), Fact::PluginPods(pods.into())];
        outcome("node plugin", facts).verdict
    };
    let windows = Host {
        is_windows: true,
        ..host("b")
    };
    let joining = Host {
        is_up: false,
        ..host("c")
    };
    let served = || vec![plugin_on("a")];
    assert_eq!(
        verdict(vec![host("a"), windows, joining.clone()], served()),
        Verdict::Ok
    );
    assert_eq!(
        verdict(vec![host("a"), host("b")], served()),
        Verdict::Fault
    );
    assert_eq!(verdict(vec![joining], vec![]), Verdict::Unknown);
}

#[test]
fn pod_identity_needs_its_agent_except_in_auto_mode() {
    let verdict = |is_auto_mode, agent: &str| {
        let hosts = vec![
            Host {
                is_auto_mode,
                ..host("a")
            },
            host("b"),
        ];
        let facts = Facts(vec![
            Fact::Hosts(hosts.into()),
            Fact::AgentNodes(vec![agent.to_owned()].into()),
        ]);
        let exam = Exam {
            world: &World::new(&facts),
            settings: &Settings::new("demo", ""),
        };
        let mut report = Report::default();
        report.check("", "", |found| {
            identity::check_agent(&exam, found, &[plugin_on("a")])
        });
        report.verdict()
    };
    assert_eq!(verdict(false, "a"), Verdict::Ok);
    assert_eq!(verdict(false, "b"), Verdict::Fault);
    assert_eq!(verdict(true, "b"), Verdict::Ok);
}

#[test]
fn a_mount_that_has_since_succeeded_is_no_fault() {
    let verdict = |has_mounted, message: &str| {
        let failure = Failure {
            is_about_pod: true,
            message: message.into(),
            ..Default::default()
        };
        let pod = PendingPod {
            has_mounted,
            claims: [("data".into(), "data".into())].into(),
            ..Default::default()
        };
        let claim = ClaimOrigin {
            volume: Some("pv".into()),
            ..Default::default()
        };
        let facts = vec![
            Fact::Failures(vec![failure].into()),
            Fact::PendingPod(Some(pod).into()),
            Fact::ClaimOrigin(Some(claim).into()),
            Fact::Volume(Some(volume()).into()),
        ];
        outcome("recent events", facts).verdict
    };
    let mount = "MountVolume.SetUp failed for volume \"pv\"";
    assert_eq!(verdict(false, mount), Verdict::Fault);
    assert_eq!(verdict(true, mount), Verdict::Ok);
    let sub_path = "failed to create subPath directory for volumeMount \"data\"";
    assert_eq!(verdict(true, sub_path), Verdict::Fault);
}

#[test]
fn a_pinned_address_is_followed_from_every_zone() {
    let findings = |check, state| {
        let ipv4 = Some(Ipv4Addr::new(10, 0, 0, 5));
        let target = MountTarget {
            zone: "a".into(),
            ipv4,
            state,
            ..Default::default()
        };
        let node = Node {
            name: "node-b".into(),
            zone: Some("b".into()),
            addresses: vec![Ipv4Addr::new(10, 0, 1, 9).into()],
            ..Default::default()
        };
        let facts = vec![
            volumes([("mounttargetip".into(), "10.0.0.5".into())].into()),
            Fact::MountTargets(vec![target].into()),
            Fact::MountTargetGroups(Arc::default()),
            Fact::Nodes(vec![node].into()),
        ];
        Vec::from_iter(outcome(check, facts).findings.iter().map(|it| it.reason))
    };
    assert_eq!(findings("mount targets", State::Available), []);
    assert_eq!(
        findings("mount targets' ingress", State::Available),
        [Cause::NodesNotAdmitted]
    );
    assert_eq!(
        findings("mount targets", State::Error),
        [Cause::MountTargetUnavailable]
    );
}
