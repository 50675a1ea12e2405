//! Stuck claims and pods, each in a cluster that is healthy but for what a row changes.

use efs_operator_crd::VolumeBindingMode;
use efs_operator_planner::model::facts::*;
use efs_operator_planner::model::{Fact, Fault, FaultKind, Observed, Read, Source};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use efs_operator_planner::model::names;

use super::*;

const ID: &str = "fs-01234567";
const NOW: Timestamp = Timestamp::constant(3600, 0);

struct Cluster {
    class: Class,
    volume: DriverVolume,
    claim: ClaimDetails,
    pod: PodDetails,
    plugin: DriverPod,
    access_point: AccessPoint,
    /// The last Event of the claim or the pod.
    says: &'static str,
    /// They come before the healthy ones. A question gets the first fact of its name.
    facts: Vec<Fact>,
    /// A read of this name is denied.
    denied: &'static str,
}

impl Cluster {
    /// The pod `web` on `node` waits to mount the claim `data`, which is Bound to `pv`.
    fn new() -> Self {
        let terms = Terms {
            access_modes: vec!["ReadWriteMany".into()],
            ..Default::default()
        };
        let parameters = [
            ("provisioningMode", "efs-ap"),
            ("fileSystemId", ID),
            ("directoryPerms", "700"),
        ];
        let handle = format!("{ID}::fsap-01234567");
        Self {
            class: Class {
                name: "efs".into(),
                provisioner: names::CSI_DRIVER.into(),
                parameters: parameters
                    .map(|(key, value)| (key.into(), value.into()))
                    .into(),
                ..Default::default()
            },
            volume: DriverVolume {
                volume: Volume {
                    name: "pv".into(),
                    class: Some("efs".into()),
                    source: VolumeSource::from_handle(&handle, &[]),
                    claim: held_for("data", Some("uid")),
                    bound: true,
                    ..Default::default()
                },
                handle,
                terms: terms.clone(),
                ..Default::default()
            },
            claim: ClaimDetails {
                name: "data".into(),
                uid: "uid".into(),
                phase: ClaimPhase::Bound,
                class: Some("efs".into()),
                volume: Some("pv".into()),
                terms,
                ..Default::default()
            },
            pod: PodDetails {
                name: "web".into(),
                uid: "uid".into(),
                is_pending: true,
                node: Some("node".into()),
                claims: [("files".into(), "data".into())].into(),
                ..Default::default()
            },
            plugin: DriverPod {
                ready: true,
                node: Some("node".into()),
                ..Default::default()
            },
            access_point: AccessPoint {
                id: "fsap-01234567".into(),
                permissions: Some("700".into()),
                ..Default::default()
            },
            says: "",
            facts: Vec::new(),
            denied: "",
        }
    }

    fn verdict(&self, patient: Patient<'_>, topics: &[Topic]) -> Vec<Cause> {
        let report = examine(
            &World::new(self),
            &Settings::new("demo", "eu-west-1"),
            patient,
            NOW,
        );
        let checks = report.checks.iter().filter(|it| topics.contains(&it.check));
        checks
            .flat_map(|it| &it.findings)
            .map(|it| it.reason)
            .collect()
    }
}

fn held_for(name: &str, uid: Option<&str>) -> Option<ClaimRef> {
    Some(ClaimRef {
        namespace: String::new(),
        name: name.into(),
        uid: uid.map(str::to_owned),
    })
}

impl Source for Cluster {
    fn get(&self, read: &Read) -> Option<Observed<Fact>> {
        let node = Node {
            name: "node".into(),
            zone: Some("a".into()),
            addresses: vec!["10.0.0.9".parse().unwrap()],
            ready_since: Some(Timestamp::UNIX_EPOCH),
            ..Default::default()
        };
        let range = "10.0.0.0/24".parse().unwrap();
        let open = [Rule::nfs(Peer::Cidr(range))];
        let failure = (!self.says.is_empty()).then(|| Failure {
            uid: "uid".into(),
            message: format!("MountVolume.SetUp failed for volume \"pv\" : {}", self.says),
            ..Default::default()
        });
        let healthy = [
            Fact::Classes(vec![self.class.clone()].into()),
            Fact::DriverVolumes(vec![self.volume.clone()].into()),
            Fact::Volume(Arc::default()),
            Fact::ClaimDetails(Some(self.claim.clone()).into()),
            Fact::UnboundClaims(Arc::new(Vec::from_iter(
                (self.claim.phase != ClaimPhase::Bound).then(|| self.claim.clone()),
            ))),
            Fact::PodDetails(Some(self.pod.clone()).into()),
            Fact::PendingPods(vec![self.pod.clone()].into()),
            Fact::Failures(Vec::from_iter(failure).into()),
            Fact::Storages(Arc::default()),
            Fact::CsiDriver(Some(CsiDriver::default()).into()),
            Fact::RegisteredNodes(vec![node.name.clone()].into()),
            Fact::NodePluginPods(vec![self.plugin.clone()].into()),
            Fact::DriverPods(vec![self.plugin.clone()].into()),
            Fact::GroupsByAddress(Arc::new([(node.addresses[0], vec!["sg".into()])].into())),
            Fact::Nodes(vec![node].into()),
            Fact::Cluster(Some(EksCluster::default()).into()),
            Fact::Subnets(
                vec![Subnet {
                    cidrs: vec![range],
                    ..Default::default()
                }]
                .into(),
            ),
            Fact::VpcDns(
                VpcDns {
                    support: true,
                    hostnames: true,
                }
                .into(),
            ),
            Fact::SecurityGroup(
                Some(SecurityGroup {
                    ingress: open.clone().into(),
                    egress: open.into(),
                    ..Default::default()
                })
                .into(),
            ),
            Fact::FileSystem(Some(FileSystem::default()).into()),
            Fact::Policy(Arc::default()),
            Fact::AccessPoints(vec![self.access_point.clone()].into()),
            Fact::MountTargets(
                vec![MountTarget {
                    zone: "a".into(),
                    ipv4: "10.0.0.5".parse().ok(),
                    ..Default::default()
                }]
                .into(),
            ),
            Fact::MountTargetGroups(Arc::new(["sg".into()].into())),
        ];
        let name = |text: String| text.split([' ', '(']).next().map(str::to_owned);
        let asked = name(match read {
            Read::Aws(read) => format!("{read:?}"),
            Read::Kube(read) => format!("{read:?}"),
        });
        let fact =
            (self.facts.iter().cloned().chain(healthy)).find(|it| name(format!("{it:?}")) == asked);
        let fact = fact.filter(|_| asked.as_deref() != Some(self.denied));
        Some(fact.ok_or_else(|| Fault::new(FaultKind::Denied, "a:Read", "", "")))
    }
}

type Row = (Cause, fn(&mut Cluster));

#[test]
fn each_way_in_which_a_claim_stays_pending_is_named() {
    fn free(it: &mut Cluster) -> &mut Cluster {
        (it.volume.volume.claim, it.volume.volume.bound) = (None, false);
        it
    }
    fn searching(it: &mut Cluster) -> &mut Cluster {
        (it.claim.volume, it.class.parameters) = Default::default();
        free(it)
    }
    fn dynamic(it: &mut Cluster) -> &mut Cluster {
        (it.claim.volume, it.volume.volume.claim) = (None, held_for("other", None));
        it
    }
    let rows: &[Row] = &[
        (Cause::StillWaiting, |_| {}),
        (Cause::StillWaiting, |it| _ = free(it)),
        (Cause::VolumeMismatch, |it| {
            free(it).volume.volume.class = None
        }),
        (Cause::VolumeMismatch, |it| free(it).claim.terms.bytes = 1),
        (Cause::VolumeMismatch, |it| {
            free(it).claim.terms.is_block = true
        }),
        (Cause::VolumeMismatch, |it| {
            free(it).volume.terms.access_modes.clear()
        }),
        (Cause::VolumeMismatch, |it| {
            free(it).volume.volume.deleting = true
        }),
        // Where each names the other, the binder checks nothing.
        (Cause::StillWaiting, |it| it.claim.terms.bytes = 1),
        (Cause::VolumeTaken, |it| {
            it.volume.volume.claim = held_for("data", Some("old"))
        }),
        (Cause::VolumeTaken, |it| {
            it.volume.volume.claim = held_for("other", None)
        }),
        (Cause::VolumeMissing, |it| {
            it.claim.volume = Some("typo".into())
        }),
        (Cause::ClaimLost, |it| {
            (it.claim.phase, it.claim.volume) = (ClaimPhase::Lost, Some("gone".into()))
        }),
        (Cause::ClaimLost, |it| {
            (it.claim.phase, it.volume.volume.claim) = (ClaimPhase::Lost, held_for("data", None))
        }),
        (Cause::StillWaiting, |it| _ = searching(it)),
        (Cause::VolumeMismatch, |it| {
            searching(it).volume.volume.claim = held_for("data", Some("old"))
        }),
        (Cause::VolumeMismatch, |it| {
            let match_labels = Some([("team".into(), "a".into())].into());
            searching(it).claim.selector = Some(LabelSelector {
                match_labels,
                ..Default::default()
            });
        }),
        (Cause::VolumeMissing, |it| {
            dynamic(it).class.parameters.clear()
        }),
        (Cause::NoConsumer, |it| {
            dynamic(it).class.volume_binding_mode = VolumeBindingMode::WaitForFirstConsumer
        }),
        (Cause::ClaimRefused, |it| {
            dynamic(it).claim.has_data_source = true
        }),
        (Cause::ClaimRefused, |it| {
            dynamic(it).claim.terms.access_modes = vec!["ReadOnlyMany".into()]
        }),
        (Cause::PathRefused, |it| {
            dynamic(it).claim.name = "a".repeat(63);
            it.class
                .parameters
                .insert("subPathPattern".into(), "${.PVC.name}".into());
        }),
        (Cause::DriverUnavailable, |it| {
            dynamic(it).plugin.ready = false
        }),
        (Cause::NotChecked, |it| _ = dynamic(it)),
        (Cause::StillWaiting, |it| dynamic(it).claim.created = NOW),
        (
            Cause::StsUnreachable,
            |it| dynamic(it).says = r#"failed to refresh cached credentials, Post "https://sts.eu-west-1.amazonaws.com/": i/o timeout"#,
        ),
        (Cause::FailureUnconfirmed, |it| {
            dynamic(it).says = "Failed to locate a free GID"
        }),
        (Cause::GidRangeFull, |it| {
            (dynamic(it).says, it.denied) = ("Failed to locate a free GID", "AccessPoints")
        }),
    ];
    let (namespace, name) = ("", "data");
    for (index, (expected, change)) in rows.iter().enumerate() {
        let mut cluster = Cluster::new();
        (cluster.claim.phase, cluster.pod.is_pending) = (ClaimPhase::Pending, false);
        change(&mut cluster);
        let of_claim = cluster.verdict(Patient::Claim { namespace, name }, &[Topic::Binding]);
        assert_eq!(of_claim, [*expected], "row {index}");
        assert_eq!(
            cluster.verdict(Patient::Everything, &[Topic::Waiting]),
            of_claim,
            "row {index}"
        );
    }
    let mut cluster = Cluster::new();
    (cluster.claim.phase, dynamic(&mut cluster).claim.class) =
        (ClaimPhase::Pending, Some("typo".into()));
    assert_eq!(
        cluster.verdict(Patient::Claim { namespace, name }, &[Topic::Binding]),
        [Cause::ClassMissing]
    );
}

#[test]
fn the_checks_choose_among_the_causes_that_a_pods_event_allows() {
    const DENIED: &str = "access denied by server while mounting";
    const LATE: &str = "code = DeadlineExceeded";
    const UNRESOLVED: &str = "Failed to resolve \"fs-01234567.efs\"";
    fn unscheduled(it: &mut Cluster, words: &str) {
        (it.pod.node, it.pod.unschedulable) = (None, Some(words.into()));
    }
    let rows: &[Row] = &[
        (Cause::NotChecked, |_| {}),
        (Cause::StillWaiting, |it| it.pod.scheduled = NOW),
        (Cause::NodesNotAdmitted, |it| {
            it.facts.push(Fact::MountTargetGroups(Arc::default()))
        }),
        (Cause::DuplicateHandle, |it| {
            _ = it.pod.claims.insert("again".into(), "data".into())
        }),
        (Cause::ClaimMissing, |it| it.claim.deleting = true),
        (Cause::VolumeInvalid, |it| it.pod.has_inline_volume = true),
        (Cause::PodUnschedulable, |it| {
            unscheduled(it, "3 node(s) had volume node affinity conflict")
        }),
        (Cause::NodeTainted, |it| {
            unscheduled(it, "1 node(s) had untolerated taint(s)");
            let node = Node {
                name: "node".into(),
                has_driver_taint: true,
                ready_since: Some(Timestamp::UNIX_EPOCH),
                ..Default::default()
            };
            it.facts.push(Fact::Nodes(vec![node].into()));
        }),
        (Cause::DirectoryMissing, |it| {
            (it.says, it.access_point.permissions) = (DENIED, None)
        }),
        (Cause::MountRefused, |it| it.says = DENIED),
        (Cause::PolicyBlocksMounts, |it| {
            (it.says, it.denied) = (DENIED, "Policy")
        }),
        (Cause::MountRefused, |it| {
            (it.says, it.denied) = (DENIED, "AccessPoints")
        }),
        (Cause::AccessPointMissing, |it| {
            (it.says, it.access_point.state) = (DENIED, State::Deleted)
        }),
        (Cause::MountTargetUnreachable, |it| it.says = LATE),
        (Cause::NfsPortBlocked, |it| {
            (it.says, it.denied) = (LATE, "SecurityGroup")
        }),
        (Cause::DriverOutOfMemory, |it| {
            (it.says, it.plugin.out_of_memory) = (LATE, Some(Box::default()))
        }),
        (Cause::NameNotResolved, |it| it.says = UNRESOLVED),
        (Cause::ZoneUncovered, |it| {
            (it.says, it.facts) = (UNRESOLVED, vec![Fact::MountTargets(Arc::default())])
        }),
        (Cause::FailureUnconfirmed, |it| {
            it.says = "not found in the list of registered CSI drivers"
        }),
        (Cause::CsiDriverUnfit, |it| {
            let driver = CsiDriver {
                needs_attachment: true,
                ..Default::default()
            };
            (it.says, it.facts) = (
                "waiting for external-attacher",
                vec![Fact::CsiDriver(Some(driver).into())],
            );
        }),
        (Cause::MountOptionsInvalid, |it| {
            (it.says, it.volume.volume.mount_options) = ("Traceback", vec!["notls".into()])
        }),
    ];
    let (pod, stages) = (
        Patient::Pod {
            namespace: "",
            name: "web",
        },
        [Topic::Scheduling, Topic::Mounting],
    );
    for (index, (expected, change)) in rows.iter().enumerate() {
        let mut cluster = Cluster::new();
        change(&mut cluster);
        assert_eq!(cluster.verdict(pod, &stages), [*expected], "row {index}");
        assert_eq!(
            cluster.verdict(Patient::Everything, &[Topic::Waiting]),
            [*expected],
            "row {index}"
        );
    }
    let mut cluster = Cluster::new();
    (cluster.says, cluster.pod.has_mounted) = (LATE, true);
    assert_eq!(cluster.verdict(pod, &stages), [], "it has mounted since");
}
