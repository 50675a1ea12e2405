//! The crash sweep. One object is created, changed and deleted while the operator is killed just
//! after its writes, with their replies lost. Each stage must end as it does when undisturbed.

use std::collections::BTreeSet;

use futures::StreamExt;

use crate::support::*;

/// In the specs, `$GROUP` and `$LIST` stand for a security group and a prefix list.
struct Stage {
    name: &'static str,
    driver_identity: &'static str,
    /// `None` deletes the object.
    spec: Option<&'static [&'static str]>,
}

const CREATED: &str = "
    tags: {team: data, stage: test}
    fileSystem:
      throughput: {mode: Bursting}
      lifecycle: {infrequentAccessAfterDays: 30}
      replication: {region: eu-central-1}
    network: {allow: {prefixListIds: [$LIST]}}
    storageClasses: [{name: main, default: true}, {name: spare}, {name: labelled}]
    volumes:
      - {name: homes, owner: {uid: 1000, gid: 100}, claims: [{namespace: default, name: homes}]}
      - {name: old, owner: {uid: 1, gid: 1}, claims: [{namespace: default, name: old}]}";
const CHANGED: &str = "
    deletionPolicy: Delete
    tags: {team: platform}
    storageClasses: [{name: main, default: true, basePath: /new}, {name: labelled, labels: {a: b}}]
    volumes:
      - {name: homes, owner: {uid: 1000, gid: 100}, claims: [{namespace: default, name: homes}]}
      - {name: new, owner: {uid: 2, gid: 2}, claims: [{namespace: default, name: new}]}";
const NEW_SETTINGS: &str = "
    fileSystem:
      lifecycle: {infrequentAccessAfterDays: 7, archiveAfterDays: 90}
      backup: false
      policy:
        statements: [{Effect: Deny, Principal: {AWS: '*'}, Action: 'elasticfilesystem:ClientRootAccess'}]";
const LAST_SETTINGS: &str = "
    fileSystem: {policy: {requireTls: false}, replication: {region: eu-central-1}}";
const OTHER_RULES: &str = "
    network: {allow: {vpc: false, cidrs: [10.0.0.0/20], securityGroupIds: [$GROUP]}}";
const GIVEN_GROUP: &str = "
    network: {securityGroupIds: [$GROUP]}";

const STAGES: [Stage; 5] = [
    Stage {
        name: "create",
        driver_identity: "irsa",
        spec: Some(&[CREATED]),
    },
    Stage {
        name: "change",
        driver_identity: "irsa",
        spec: Some(&[CHANGED, NEW_SETTINGS, OTHER_RULES]),
    },
    Stage {
        name: "switch group and identity",
        driver_identity: "pod-identity",
        spec: Some(&[CHANGED, NEW_SETTINGS, GIVEN_GROUP]),
    },
    Stage {
        name: "switch back to our group",
        driver_identity: "pod-identity",
        spec: Some(&[CHANGED, LAST_SETTINGS]),
    },
    Stage {
        name: "delete",
        driver_identity: "pod-identity",
        spec: None,
    },
];

/// More than any stage needs, unless each start undoes the last one's work.
const CRASHES_AT_MOST: usize = 300;

/// Which write of a process, counted from 1, is its last.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Crashes {
    Never,
    /// To AWS or to Kubernetes, whichever comes first, and again after every restart.
    Always(u32),
    /// Once in each stage.
    InAws(u32),
    InKubernetes(u32),
}

struct StageResult {
    state: State,
    /// The writes that took effect.
    writes: BTreeSet<String>,
    /// Refused ones too, and each write of the status.
    attempts: (usize, usize),
    crashes: usize,
}

struct Run {
    crashes: Crashes,
    stages: Vec<StageResult>,
    /// Whether the operator ever learned that a step had worked.
    got_a_reply: bool,
}

impl Run {
    async fn make(crashes: Crashes) -> Self {
        let mut world = World::setup().stopped().start().await;
        world.install_agent().await.unwrap();
        // A new resource stays unseen for longer than a restart takes.
        let durations = json!({"new_visible": 0.8, "new_listed": 0.8, "delete_replication": 0});
        world
            .aws()
            .settings(json!({"durations": durations}))
            .await
            .unwrap();
        world.default_class_by_hand(DEFAULT_MARK).await;
        let group = world.group_by_hand("given").await;
        world.admit_by_hand(&group, 2049, "10.0.0.0/16").await;
        let list = &world.prefix_list_by_hand("192.168.0.0/24").await;

        let (mut aliases, mut stages) = (Aliases::default(), Vec::new());
        for stage in &STAGES {
            let spec = stage.spec.map(|parts| {
                parts
                    .concat()
                    .replace("$GROUP", &group)
                    .replace("$LIST", list)
            });
            let mark = world.mark().await;
            let crashes = play(&mut world, stage, spec.as_deref(), crashes).await;
            let state = world.state(&mut aliases).await;
            if spec.is_some() {
                world.assert_claim_works("default", "homes").await;
            }
            let activity = world.since(&mark).await;
            let to_kubernetes = activity
                .kubernetes
                .iter()
                .filter(|it| it.kind == RequestKind::Write);
            stages.push(StageResult {
                state,
                writes: writes_in(&activity, &aliases),
                attempts: (activity.aws_writes().len(), to_kubernetes.count()),
                crashes,
            });
        }
        let got_a_reply = world.operator.log().contains("done: ");
        Self {
            crashes,
            stages,
            got_a_reply,
        }
    }

    /// Empty if every stage ended alike.
    fn differences_from(&self, undisturbed: &Self) -> String {
        let mut report = String::new();
        for ((stage, ours), expected) in STAGES.iter().zip(&self.stages).zip(&undisturbed.stages) {
            let differences = ours.state.differences_from(&expected.state);
            if !differences.is_empty() {
                report += &format!(
                    "with {:?}, {:?} ends differently:\n{differences}",
                    self.crashes, stage.name
                );
            }
        }
        report
    }

    fn crash_count(&self) -> usize {
        self.stages.iter().map(|it| it.crashes).sum()
    }
}

/// Takes one stage to its end, and counts the crashes.
async fn play(world: &mut World, stage: &Stage, spec: Option<&str>, crashes: Crashes) -> usize {
    // Without a resync, nothing that a restart overlooks is put right later.
    let identity = format!("--driver-identity={}", stage.driver_identity);
    let flags = ["--resync-interval=1h", "--leader-election=false", &identity].map(String::from);
    if crashes != Crashes::Never || world.operator.flags != flags {
        world.operator.kill();
    }
    world.operator.flags = flags.into();
    match spec {
        Some(spec) => world.apply_spec("shared", spec).await,
        None => world.delete("shared").await,
    }

    for count in 0..CRASHES_AT_MOST {
        let (in_aws, in_kubernetes) = match crashes {
            Crashes::Always(n) => (n, n),
            Crashes::InAws(n) if count == 0 => (n, u32::MAX),
            Crashes::InKubernetes(n) if count == 0 => (u32::MAX, n),
            _ => (u32::MAX, u32::MAX),
        };
        world.aws().clear_faults().await.unwrap();
        let fault = world
            .aws()
            .inject(Fault::crash_at_write(in_aws))
            .await
            .unwrap();
        world.operator.api.restore();
        world.operator.api.crash_at_write(in_kubernetes);
        if world.operator.running().is_err() {
            world.operator.start().await.unwrap();
        }
        let outcome = async || {
            let has_ended = has_ended(world, spec.is_none()).await;
            let has_crashed =
                world.operator.api.has_crashed() || world.aws().hits(&fault).await.unwrap() > 0;
            (has_ended || has_crashed).then_some(has_crashed)
        };
        let what = format!("{:?} to end or crash, with {crashes:?}", stage.name);
        if !world.until_some(&what, outcome).await {
            return count;
        }
        world.operator.kill();
    }
    world
        .fail(format!("{:?} never ends with {crashes:?}", stage.name))
        .await
}

async fn has_ended(world: &World, is_deletion: bool) -> bool {
    let Some(object) = world.object("shared").await else {
        return is_deletion;
    };
    let mut conditions = object.data["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten();
    let generation = json!(object.metadata.generation);
    !is_deletion
        && conditions.any(|it| {
            it["type"] == "Ready"
                && it["status"] == "True"
                && it["observedGeneration"] == generation
        })
}

/// How often the status is written, and with what, depends on timing, so those writes count as one.
fn writes_in(activity: &Activity, aliases: &Aliases) -> BTreeSet<String> {
    let mut writes = BTreeSet::new();
    for call in activity
        .aws_writes()
        .into_iter()
        .filter(|it| it.outcome == "ok")
    {
        writes.insert(format!(
            "{}:{} {}",
            call.service,
            call.operation,
            aliases.in_value(&call.params)
        ));
    }
    let mut evictions = 0;
    let performed = activity
        .kubernetes
        .iter()
        .filter(|it| it.kind == RequestKind::Write && it.status.is_success());
    for request in performed {
        let path = request.path.split('?').next().unwrap();
        let mut body: Value = serde_json::from_str(&request.body).unwrap();
        if let Some(round @ Value::String(_)) =
            body.pointer_mut("/metadata/annotations/efs-operator.io~1restarts")
        {
            *round = json!("a round of evictions");
        }
        writes.insert(match path.rsplit('/').next() {
            Some("status") => "the status".to_owned(),
            Some("eviction") => {
                evictions += 1;
                format!("eviction {evictions}")
            }
            _ => format!("{} {path} {}", request.method, aliases.in_value(&body)),
        });
    }
    writes
}

#[tokio::test]
async fn a_crash_after_every_write_changes_nothing() {
    let (undisturbed, at_every_write, at_every_third) = tokio::join!(
        Run::make(Crashes::Never),
        Run::make(Crashes::Always(1)),
        Run::make(Crashes::Always(3)),
    );
    let mut report = at_every_write.differences_from(&undisturbed)
        + &at_every_third.differences_from(&undisturbed);
    for ((stage, swept), expected) in STAGES
        .iter()
        .zip(&at_every_write.stages)
        .zip(&undisturbed.stages)
    {
        // A deletion writes a status only if it has to wait, which a restart may make needless.
        let is_certain = |write: &&String| stage.spec.is_some() || *write != "the status";
        let missed: Vec<_> = expected
            .writes
            .difference(&swept.writes)
            .filter(is_certain)
            .collect();
        if !missed.is_empty() {
            let others: Vec<_> = swept.writes.difference(&expected.writes).collect();
            report += &format!(
                "in {:?} no crash followed {missed:#?}\nbut only {others:#?}\n",
                stage.name
            );
        }
        println!(
            "{}: {} writes, {} crashes",
            stage.name,
            expected.writes.len(),
            swept.crashes
        );
    }
    assert!(report.is_empty(), "{report}");
    assert!(undisturbed.got_a_reply && !at_every_write.got_a_reply);
    assert!(at_every_third.crash_count() >= STAGES.len());
}

#[tokio::test]
#[ignore = "takes many minutes"]
async fn a_single_crash_at_any_write_changes_nothing() {
    let undisturbed = Run::make(Crashes::Never).await;
    let most =
        |side: fn(&StageResult) -> usize| undisturbed.stages.iter().map(side).max().unwrap() as u32;
    let in_aws = (1..=most(|it| it.attempts.0)).map(Crashes::InAws);
    let in_kubernetes = (1..=most(|it| it.attempts.1)).map(Crashes::InKubernetes);
    let mut runs = futures::stream::iter(in_aws.chain(in_kubernetes))
        .map(Run::make)
        .buffer_unordered(4);
    while let Some(run) = runs.next().await {
        let report = run.differences_from(&undisturbed);
        assert!(report.is_empty(), "{report}");
        println!("{:?}: {} crashes", run.crashes, run.crash_count());
    }
}
