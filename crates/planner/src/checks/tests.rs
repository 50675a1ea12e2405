//! Single checks, each on the few facts that it needs.

use std::net::Ipv4Addr;
use std::sync::Arc;

use crate::iam::document;
use crate::model::facts::*;
use crate::model::{Fact, Observed, Read, Settings, Source, World, names};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::*;

const NOW: Timestamp = Timestamp::constant(3600, 0);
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
fn report(mut facts: Vec<Fact>) -> Report {
    facts.extend([
        volumes(Tags::new()),
        Fact::Classes(Arc::default()),
        Fact::Cluster(Some(EksCluster::default()).into()),
        Fact::FileSystem(Some(FileSystem::default()).into()),
    ]);
    let (facts, settings) = (Facts(facts), Settings::new("demo", "eu-west-1"));
    let (world, mut report) = (World::new(&facts), Report::default());
    let (classes, volumes) = (world.classes().unwrap(), world.driver_volumes().unwrap());
    let exam = Exam::new(&world, &settings, Examiner::Person, NOW);
    examine(
        &exam,
        &mut report,
        &Vec::from_iter(&*classes),
        &Vec::from_iter(&*volumes),
    );
    report
}

pub(super) fn findings_of(
    facts: Vec<Fact>,
    check: impl FnOnce(&Exam<'_>, &mut Findings) -> Checked,
) -> Vec<Finding> {
    let (facts, settings) = (Facts(facts), Settings::new("demo", "eu-west-1"));
    let world = World::new(&facts);
    Findings::of(|found| check(&Exam::new(&world, &settings, Examiner::Person, NOW), found)).all
}

fn outcome(check: Topic, facts: Vec<Fact>) -> Check {
    report(facts)
        .checks
        .into_iter()
        .find(|it| it.check == check)
        .unwrap()
}

#[test]
fn a_file_system_is_lost_only_where_its_cluster_is_found() {
    let absent = || Fact::FileSystem(Arc::default());
    assert_eq!(
        outcome(Topic::State, vec![absent()]).verdict,
        Verdict::Fault
    );
    let elsewhere = outcome(Topic::State, vec![absent(), Fact::Cluster(Arc::default())]);
    assert_eq!(elsewhere.verdict, Verdict::Unknown);
    assert!(elsewhere.findings[0].cure.contains("AWS_PROFILE"));
}

#[test]
fn the_cure_of_a_policy_opens_no_more_than_mounts_need() {
    let statement = |effect, condition| json!({"Effect": effect, "Principal": "*", "Action": "*", "Condition": condition});
    let cure = |statements: Vec<Value>| {
        let policy = Fact::Policy(Some(document::document(statements)).into());
        let cure = outcome(Topic::Policy, vec![policy]).findings.remove(0).cure;
        ["AccessedViaMountTarget", "Deny", "option iam"].map(|words| cure.contains(words))
    };
    let only_tls = statement("Deny", json!({"Bool": {"aws:SecureTransport": "false"}}));
    assert_eq!(cure(vec![only_tls]), [true, false, true]);
    let both = ["Allow", "Deny"].map(|effect| statement(effect, json!({})));
    assert_eq!(cure(both.into()), [false, true, true]);
}

#[test]
fn following_a_volumes_cure_changes_neither_its_directory_nor_its_rights() {
    let cure = |access_point: &str, attributes: Tags, mode: &str| {
        let volume = DriverVolume {
            volume: volume(),
            handle: format!("{ID}{access_point}"),
            attributes,
            terms: Terms {
                access_modes: vec![mode.to_owned()],
                ..Default::default()
            },
            ..Default::default()
        };
        let facts = vec![Fact::DriverVolumes(vec![volume].into())];
        outcome(Topic::Handles, facts).findings.remove(0).cure
    };
    for (access_point, form) in [
        ("", "fs-ID:/directory."),
        ("::fsap-01234567", "fs-ID:/directory:fsap-ID."),
    ] {
        let of_path = cure(
            access_point,
            [("path".into(), "/reports".into())].into(),
            "ReadWriteMany",
        );
        let words = format!("Move its value into the handle, as in {form}");
        assert!(of_path.starts_with(&words), "{of_path}");
    }
    let of_mode = cure("", Tags::new(), "ReadOnlyMany");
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
                    path: "/".into(),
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
    for check in [Topic::AccessPoints, Topic::Parameters] {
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

fn node(name: &str) -> Node {
    Node {
        name: name.into(),
        ready_since: Some(Timestamp::UNIX_EPOCH),
        ..Default::default()
    }
}

fn plugin_on(node: &str) -> DriverPod {
    DriverPod {
        ready: true,
        credentials: PodCredentials::PodIdentity,
        node: Some(node.into()),
        ..Default::default()
    }
}

fn reasons(check: Topic, facts: Vec<Fact>) -> Vec<Cause> {
    Vec::from_iter(outcome(check, facts).findings.iter().map(|it| it.reason))
}

#[test]
fn a_linux_node_that_is_up_needs_a_registered_plugin_that_lives() {
    let (b, on_b) = (|| node("b"), || plugin_on("b"));
    let killed = |at| {
        Some(Box::new(OutOfMemory {
            at: Some(at),
            ..Default::default()
        }))
    };
    let (missing, both) = (Some(Cause::NodePluginMissing), "a b");
    // Beside the node a, which has its plugin.
    for (node_b, pod, registered, expected) in [
        (b(), Some(on_b()), both, None),
        (b(), None, both, None),
        (b(), None, "a", missing),
        (b(), Some(on_b()), "a", missing),
        (
            b(),
            Some(DriverPod {
                ready: false,
                ..on_b()
            }),
            both,
            missing,
        ),
        (
            b(),
            Some(DriverPod {
                ready: false,
                changed: NOW,
                ..on_b()
            }),
            "a",
            None,
        ),
        (
            Node {
                is_windows: true,
                ..b()
            },
            None,
            "a",
            None,
        ),
        (
            Node {
                compute: Compute::Fargate,
                ..b()
            },
            None,
            "a",
            None,
        ),
        (
            Node {
                ready_since: None,
                ..b()
            },
            None,
            "a",
            None,
        ),
        (
            Node {
                ready_since: Some(NOW),
                ..b()
            },
            None,
            "a",
            None,
        ),
        (
            Node {
                ready_since: Some(NOW),
                ..b()
            },
            None,
            "",
            missing,
        ),
        (
            Node {
                has_driver_taint: true,
                ..b()
            },
            Some(on_b()),
            both,
            Some(Cause::NodeTainted),
        ),
        (
            b(),
            Some(DriverPod {
                out_of_memory: killed(NOW),
                ..on_b()
            }),
            both,
            Some(Cause::DriverOutOfMemory),
        ),
        (
            b(),
            Some(DriverPod {
                out_of_memory: killed(Timestamp::UNIX_EPOCH),
                ..on_b()
            }),
            both,
            None,
        ),
    ] {
        let case = format!("{node_b:?} {pod:?} {registered}");
        let facts = vec![
            Fact::Nodes(vec![node("a"), node_b].into()),
            Fact::NodePluginPods(Arc::new([plugin_on("a")].into_iter().chain(pod).collect())),
            Fact::RegisteredNodes(Arc::new(
                registered.split_whitespace().map(str::to_owned).collect(),
            )),
        ];
        assert_eq!(
            reasons(Topic::NodePlugin, facts),
            Vec::from_iter(expected),
            "{case}"
        );
    }
}

#[test]
fn pod_identity_needs_its_agent_except_in_auto_mode() {
    for (is_auto_mode, agent, faults) in [(false, "a", 0), (false, "b", 1), (true, "b", 0)] {
        let facts = vec![
            Fact::Nodes(
                vec![
                    Node {
                        is_auto_mode,
                        ..node("a")
                    },
                    node("b"),
                ]
                .into(),
            ),
            Fact::AgentNodes(vec![agent.to_owned()].into()),
        ];
        let found = findings_of(facts, |exam, found| {
            identity::check_agent(exam, found, &[plugin_on("a")])
        });
        assert_eq!(found.len(), faults, "{is_auto_mode} {agent}");
    }
}

#[test]
fn the_first_node_gets_time_to_start_its_plugin() {
    let facts = vec![
        Fact::Nodes(
            vec![Node {
                ready_since: Some(NOW),
                ..node("a")
            }]
            .into(),
        ),
        Fact::NodePluginPods(Arc::default()),
        Fact::RegisteredNodes(Arc::default()),
    ];
    assert_eq!(reasons(Topic::NodePlugin, facts), [Cause::StillWaiting]);
}

#[test]
fn an_access_point_among_the_options_is_never_cured_by_removing_it() {
    let mount_options = vec!["accesspoint=fsap-01234567".to_owned()];
    let volume = DriverVolume {
        volume: Volume {
            source: VolumeSource::from_handle(ID, &mount_options),
            declines_tls: true,
            mount_options,
            ..volume()
        },
        handle: ID.into(),
        ..Default::default()
    };
    let check = outcome(
        Topic::Handles,
        vec![Fact::DriverVolumes(vec![volume].into())],
    );
    assert!(
        check.findings[0]
            .cure
            .starts_with("Remove the attribute encryptInTransit"),
        "{check:?}"
    );
}

#[test]
fn a_controller_is_found_by_its_account_or_its_labels_and_is_otherwise_unknown() {
    let pods = |all: Vec<DriverPod>| Fact::DriverPods(all.into());
    let seen = Fact::ControllerAccounts(Arc::new([("csi".into(), "sa".into())].into()));
    for (facts, namespace) in [
        (
            vec![pods(vec![plugin_on("a")]), seen.clone()],
            "kube-system",
        ),
        (vec![pods(vec![]), seen], "csi"),
    ] {
        let located = driver::locate(&World::new(&Facts(facts)), &Settings::new("demo", ""));
        assert_eq!(located.driver_namespace, namespace);
    }
    let class = Class {
        provisioner: names::CSI_DRIVER.into(),
        parameters: [("fileSystemId".into(), ID.into())].into(),
        ..Default::default()
    };
    for (account, registered, expected) in [
        (None, vec!["a".to_owned()], Cause::NotChecked),
        (None, vec![], Cause::DriverNotInstalled),
        (
            Some(ServiceAccount::default()),
            vec!["a".to_owned()],
            Cause::DriverNotInstalled,
        ),
    ] {
        let facts = vec![
            Fact::Classes(vec![class.clone()].into()),
            pods(vec![]),
            Fact::ControllerAccounts(Arc::default()),
            Fact::ServiceAccount(account.into()),
            Fact::RegisteredNodes(registered.into()),
        ];
        assert_eq!(reasons(Topic::Controller, facts), [expected]);
    }
}

#[test]
fn a_mount_is_judged_by_the_route_and_the_rights_that_its_options_choose() {
    let target = MountTarget {
        zone: "a".into(),
        ipv4: Some(Ipv4Addr::new(10, 0, 0, 5)),
        ..Default::default()
    };
    let in_b = Node {
        zone: Some("b".into()),
        addresses: vec![Ipv4Addr::new(10, 0, 1, 9).into()],
        ..node("b")
    };
    for (option, expected) in [
        (
            "hard",
            vec![
                Cause::FileSystemReadOnly,
                Cause::ZoneUncovered,
                Cause::VpcDnsDisabled,
            ],
        ),
        ("ro,az=a", vec![Cause::VpcDnsDisabled]),
        ("ro,mounttargetip=10.0.0.5", vec![]),
    ] {
        let volume = DriverVolume {
            volume: Volume {
                mount_options: vec![option.into()],
                ..volume()
            },
            handle: ID.into(),
            ..Default::default()
        };
        let facts = vec![
            Fact::DriverVolumes(vec![volume].into()),
            Fact::FileSystem(
                Some(FileSystem {
                    is_replica: true,
                    ..Default::default()
                })
                .into(),
            ),
            Fact::MountTargets(vec![target.clone()].into()),
            Fact::Nodes(vec![in_b.clone()].into()),
            Fact::VpcDns(
                VpcDns {
                    support: true,
                    hostnames: false,
                }
                .into(),
            ),
        ];
        let findings = report(facts).checks.into_iter().flat_map(|it| it.findings);
        let faults = findings
            .filter(|it| it.verdict == Verdict::Fault)
            .map(|it| it.reason);
        assert_eq!(Vec::from_iter(faults), expected, "{option}");
    }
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
    assert_eq!(findings(Topic::MountTargets, State::Available), []);
    assert_eq!(
        findings(Topic::Ingress, State::Available),
        [Cause::NodesNotAdmitted]
    );
    assert_eq!(
        findings(Topic::MountTargets, State::Error),
        [Cause::MountTargetUnavailable]
    );
}
