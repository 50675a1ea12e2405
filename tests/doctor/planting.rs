//! Plants a fault, has the sandbox confirm the harm, asks `doctor`, and undoes it.

use std::{env, fs};

use efs_operator_sandbox::{Behaviour, install};

use super::site::until_driver_runs;
use super::{Diagnosis, fields};
use crate::support::*;

const EVENTS: &str = "recent events";

#[derive(Clone)]
pub enum Act {
    Aws(&'static str, Value),
    /// A command of the simulation's control API.
    Control(&'static str, Value),
    Apply(Value),
    Shell(String),
    Behave(fn(&mut Behaviour)),
    InstallDriver,
    AwaitDriver,
    /// Runs the last command in the cure, just as it was printed.
    Cure,
}

#[derive(Default)]
pub struct Case {
    pub reasons: Vec<&'static str>,
    mentions: String,
    pub plant: Vec<Act>,
    pub undo: Vec<Act>,
    code: i32,
    stops_mounts: bool,
    /// A class, and the reason that the failure of a claim on it is given.
    stops_claims: Option<(&'static str, &'static str)>,
}

/// `doctor` must give this reason and no other, with `mentions` in its message.
pub fn fault(reason: &'static str, mentions: &str) -> Case {
    Case {
        code: 1,
        ..warning(reason, mentions)
    }
}

pub fn unknown(mentions: &str) -> Case {
    Case {
        code: 2,
        ..warning("NotChecked", mentions)
    }
}

pub fn warning(reason: &'static str, mentions: &str) -> Case {
    Case {
        reasons: vec![reason],
        mentions: mentions.to_owned(),
        ..Case::default()
    }
}

impl Case {
    pub fn and(mut self, reason: &'static str) -> Self {
        self.reasons.push(reason);
        self
    }

    pub fn plant(mut self, acts: impl IntoIterator<Item = Act>) -> Self {
        self.plant.extend(acts);
        self
    }

    pub fn undo(mut self, acts: impl IntoIterator<Item = Act>) -> Self {
        self.undo.extend(acts);
        self
    }

    /// Plants a cluster-scoped object, and deletes it afterwards.
    pub fn object(self, object: Value) -> Self {
        let (kind, name) = (text(&object["kind"]), text(&object["metadata"]["name"]));
        let delete = Act::Shell(format!("kubectl delete {kind} {name}"));
        self.plant([Act::Apply(object)]).undo([delete])
    }

    pub fn stops_mounts(mut self) -> Self {
        self.stops_mounts = true;
        self
    }

    pub fn stops_claims(mut self, class: &'static str, reason: &'static str) -> Self {
        self.stops_claims = Some((class, reason));
        self
    }
}

pub async fn walk(world: &World, cases: Vec<Case>) {
    Diagnosis::of(world).await.assert_healthy("made by hand");
    for (index, case) in cases.iter().enumerate() {
        try_case(world, case, &format!("claim-{index}")).await;
    }
    Diagnosis::of(world).await.assert_healthy("at the end");
    world.assert_class_works("efs-sc").await;
}

async fn try_case(world: &World, case: &Case, claim: &str) {
    let title = format!("{:?} ({})", case.reasons, case.mentions);
    println!("planting {title}");
    for act in &case.plant {
        perform(world, act, "").await;
    }
    if case.stops_mounts {
        let mut mounts = world.mounts("default", "data").await.into_values();
        assert!(
            mounts.any(|it| matches!(it, Mount::Failed(_))),
            "{title} does no harm"
        );
    }
    if let Some((class, _)) = case.stops_claims {
        world
            .create_claim("default", claim, Some(class))
            .await
            .unwrap();
        let outcome = world.first_outcome("default", claim).await.unwrap();
        assert!(outcome.is_err(), "{title} does no harm");
    }

    let diagnosis = Diagnosis::of(world).await;
    let (found, told) = (
        diagnosis.findings(|it| it != EVENTS),
        diagnosis.findings(|it| it == EVENTS),
    );
    let reasons = case.reasons.iter().copied().collect();
    assert_eq!(fields(&found, "reason"), reasons, "{title}: {found:#?}");
    let reasons = case
        .stops_claims
        .iter()
        .map(|(_, reason)| *reason)
        .collect();
    assert_eq!(fields(&told, "reason"), reasons, "{title}: {told:#?}");
    assert_mentions(text(&found[0]["message"]), &[&case.mentions]);
    assert_eq!(diagnosis.code, Some(case.code), "{title}");

    if case.stops_claims.is_some() {
        world.run_kubectl(&["delete", "pvc", claim]).await.success();
    }
    for act in &case.undo {
        perform(world, act, text(&found[0]["cure"])).await;
    }
    if case.undo.iter().any(|act| matches!(act, Act::Cure)) {
        Diagnosis::of(world)
            .await
            .assert_healthy(&format!("after the cure of {title}"));
        world.assert_claim_works("default", "data").await;
    }
}

pub async fn perform(world: &World, act: &Act, cure: &str) {
    match act {
        Act::Aws(action, params) => drop(world.by_hand(action, params.clone()).await),
        Act::Control(command, input) => {
            let _: Value = world.aws().control(command, input.clone()).await.unwrap();
        }
        Act::Apply(object) => drop(world.apply(object).await.unwrap()),
        Act::Shell(line) => shell(world, line).await,
        Act::Behave(change) => world.behave(change),
        Act::InstallDriver => world.install_driver(&Driver::default()).await.unwrap(),
        Act::AwaitDriver => until_driver_runs(world).await,
        Act::Cure => shell(world, cure.rsplit('`').nth(1).expect(cure)).await,
    }
}

/// With `kubectl` and `aws`, both pointed at the sandbox.
async fn shell(world: &World, line: &str) {
    let programs = [
        install::kubernetes_program("kubectl").unwrap(),
        install::pip_tool("awscli", "1.46.3")
            .unwrap()
            .program("aws"),
    ];
    // Otherwise this version may fetch an argument that is a URL.
    let config = tempfile::NamedTempFile::new().unwrap();
    fs::write(&config, "[default]\ncli_follow_urlparam = false\n").unwrap();
    let mut command = world.command("/bin/sh");
    command
        .args(["-ec", line])
        .env(
            "PATH",
            env::join_paths(programs.iter().flat_map(|it| it.parent())).unwrap(),
        )
        .env("AWS_CONFIG_FILE", config.path())
        .env("AWS_DEFAULT_REGION", efs_operator_sandbox::aws::REGION);
    run(command, "").await.success();
}
