//! Probes, metrics, logs and Events.

use crate::support::*;

async fn metrics(world: &World) -> String {
    world.operator.get("/metrics").await.unwrap().1
}

async fn until_series(world: &World, start: &str) {
    let start = format!("\nefs_operator_{start}");
    let is_there = async || metrics(world).await.contains(&start);
    world.until(&format!("the series {start}"), is_there).await;
}

/// An object that was Ready, had drift repaired, and is now stalled.
async fn world_with_every_metric() -> World {
    let world = World::standard().await;
    world
        .apply_spec("shared", "volumes: [{name: data, owner: {uid: 1, gid: 1}}]")
        .await;
    for series in [
        r#"storage_ready{storage="shared"} 1"#,
        r#"storage_stalled{storage="shared"} 0"#,
        r#"access_points{storage="shared"} 1"#,
        r#"file_system_size_bytes{storage="shared"} "#,
        r#"aws_calls_total{aws_service="efs",operation="CreateFileSystem",outcome="success"} 1"#,
        "reconcile_duration_seconds_bucket",
        "leader 1",
    ] {
        until_series(&world, series).await;
    }
    assert!(!metrics(&world).await.contains("drift_repaired_total{"));

    let more =
        "{fileSystem: {replication: {region: eu-north-1}}, network: {allow: {cidrs: [0.0.0.0/0]}}}";
    world.apply_spec("other", more).await;
    until_series(
        &world,
        r#"storage_warning{storage="other",reason="OpenToEveryone"} 1"#,
    )
    .await;
    until_series(
        &world,
        r#"last_replication_timestamp_seconds{storage="other"} 1"#,
    )
    .await;

    let classes = world.all::<StorageClass>();
    classes.delete("shared", &Default::default()).await.unwrap();
    until_series(&world, r#"drift_repaired_total{step="CreateClass"} 1"#).await;

    world
        .aws()
        .inject(Fault::deny().on("efs:DescribeMountTargets"))
        .await
        .unwrap();
    for series in [
        r#"storage_ready{storage="shared"} 0"#,
        r#"storage_stalled{storage="shared"} 1"#,
        r#"reconcile_errors_total{kind="denied"}"#,
        r#"aws_calls_total{aws_service="efs",operation="DescribeMountTargets",outcome="denied"}"#,
    ] {
        until_series(&world, series).await;
    }
    world
}

async fn every_series_that_an_alert_reads_exists(world: &World) {
    let alerts = std::fs::read_to_string(project_path("config/monitoring/alerts.yaml")).unwrap();
    let words = alerts.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let read: Vec<_> = words.filter(|it| it.starts_with("efs_operator_")).collect();
    assert!(!read.is_empty());
    let metrics = metrics(world).await;
    for name in read {
        let is_sample = |line: &str| line.split(['{', ' ']).next() == Some(name);
        assert!(metrics.lines().any(is_sample), "no {name} in:\n{metrics}");
    }
}

#[tokio::test]
async fn metrics_follow_an_object_through_its_life() {
    let world = world_with_every_metric().await;
    let mut check = std::process::Command::new(efs_operator_sandbox::install::promtool().unwrap());
    check.args(["check", "metrics"]);
    run(check, metrics(&world).await).await.success();
    every_series_that_an_alert_reads_exists(&world).await;

    world.aws().clear_faults().await.unwrap();
    world.delete_and_wait("shared").await;
    let are_gone = async || !metrics(&world).await.contains("shared");
    world.until("its series to go", are_gone).await;
}

#[tokio::test]
async fn a_missing_crd_is_not_ready_until_it_is_installed() {
    let mut world = World::setup().stopped().start().await;
    let removal = world.run_kubectl(&["delete", "crd", "efsstorages.efs-operator.io"]);
    removal.await.success();
    world.operator.start().await.unwrap();
    let readiness = async || world.operator.get("/readyz").await.unwrap();
    let says_why = async || readiness().await.1.contains("the CRD is not installed");
    world.until("/readyz to say why", says_why).await;
    assert_eq!(readiness().await.0, 503);
    assert_eq!(world.operator.get("/healthz").await.unwrap().0, 200);

    world.apply_yaml(&world.cli(&["crd"]).await.success()).await;
    world
        .until("/readyz to pass", async || readiness().await.0 == 200)
        .await;
    world.apply_spec("shared", "").await;
    world.ready("shared").await;
}

#[tokio::test]
async fn logs_name_the_object_and_hold_no_credential_at_any_level() {
    const SECRETS: [&str; 3] = ["AKIDSECRETID", "secret-of-the-key", "secret-of-the-session"];
    let mut world = World::setup().stopped().start().await;
    let mut command = world.operator.command();
    command
        .env("RUST_LOG", "trace,aws_sigv4=trace,kube_client=trace")
        .env("AWS_ACCESS_KEY_ID", SECRETS[0])
        .env("AWS_SECRET_ACCESS_KEY", SECRETS[1])
        .env("AWS_SESSION_TOKEN", SECRETS[2]);
    world.operator.start_with(command).await.unwrap();
    world.apply_spec("shared", "").await;
    world.ready("shared").await;
    world.operator.terminate().await.unwrap();

    let log = world.operator.log();
    for secret in SECRETS.iter().chain(&["Bearer", "Signature="]) {
        assert!(!log.contains(secret), "{secret} is in the log:\n{log}");
    }
    let mut lines = log
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).expect(line));
    let created = lines.find(|line| line["step"] == "CreateFileSystem");
    assert_eq!(created.unwrap()["span"]["storage"], "shared");
}

#[tokio::test]
async fn the_libraries_log_on_request_and_still_show_no_credential() {
    let world = World::setup().empty().start().await;
    let role = world
        .role_by_hand(
            "admin",
            &policy(
                json!([{"Effect": "Allow", "Principal": {"AWS": "*"}, "Action": "sts:AssumeRole"}]),
            ),
        )
        .await;
    let kubeconfig: Value =
        serde_json::from_slice(&std::fs::read(world.control_plane().kubeconfig()).unwrap())
            .unwrap();
    let token = text(&kubeconfig["users"][0]["user"]["token"]);
    let profiles = tempfile::NamedTempFile::new().unwrap();
    let keys = "aws_access_key_id = AKIDSECRETID\naws_secret_access_key = secret-of-the-key\naws_session_token = secret-of-the-session";
    let chain =
        format!("[default]\nrole_arn = {role}\nsource_profile = keys\n[profile keys]\n{keys}");
    std::fs::write(&profiles, chain).unwrap();

    let log_of = async |flags: &[&str]| {
        let mut plan = world.cli_command(&[&["plan", "--filename=-"], flags].concat());
        plan.env_remove("AWS_ACCESS_KEY_ID")
            .env("AWS_CONFIG_FILE", profiles.path())
            .env(
                "RUST_LOG",
                "trace,aws_sigv4=trace,aws_config::profile=trace,kube_client=trace",
            );
        run(plan, example("minimal")).await.stderr
    };
    assert!(!log_of(&[]).await.contains("aws_"));
    let log = log_of(&["--log-libraries"]).await;
    assert_mentions(
        &log,
        &[
            "loaded credentials",
            "DescribeFileSystems",
            "request_id",
            "/efsstorages",
        ],
    );
    // The role's key begins with ASIA, and its other two secrets are long runs of hex digits.
    for secret in ["AKIDSECRETID", "secret-of", "ASIA", "Signature=", token] {
        assert!(!log.contains(secret), "{secret} is in the log:\n{log}");
    }
    let mut hex_runs = log.split(|c: char| !c.is_ascii_hexdigit());
    assert_eq!(hex_runs.find(|it| it.len() >= 40), None);

    let key = "aB3/".repeat(10);
    let careless = format!("[default]\ncredential_process = echo bad key {key} >&2 && false");
    std::fs::write(&profiles, careless).unwrap();
    let log = log_of(&["--log-libraries"]).await;
    assert!(
        log.contains("bad key <hidden>") && !log.contains(&key),
        "{log}"
    );
}

#[tokio::test]
async fn each_step_is_an_event_with_its_own_words() {
    let world = World::standard().await;
    world.apply_spec("shared", "").await;
    for text in [
        "create a mount target in eu-west-1a",
        "create a mount target in eu-west-1b",
        "create a mount target in eu-west-1c",
        "create the IAM role",
        "The storage is ready to use",
    ] {
        let event = world.event("shared", text).await;
        assert_eq!(
            event.involved_object.uid,
            world.object("shared").await.unwrap().uid()
        );
    }
}

#[tokio::test]
async fn while_aws_creates_mount_targets_only_they_are_polled() {
    let world = World::setup()
        .flags(&["--resync-interval", "5s"])
        .start()
        .await;
    world
        .aws()
        .set_duration("create_mount_target", 3600.0)
        .await
        .unwrap();
    world.apply_spec("shared", "").await;
    world.condition("shared", "DriverReady", "Ready").await;
    world.condition("shared", "FileSystemReady", "Ready").await;
    world
        .condition("shared", "NetworkReady", "CreatingMountTargets")
        .await;

    let mark = world.mark().await;
    let polled = async || {
        let activity = world.since(&mark).await;
        (activity.calls("DescribeMountTargets").len() >= 10).then_some(activity)
    };
    let activity = world.until_some("some polls", polled).await;
    assert_eq!(activity.calls("DescribeFileSystems").len(), 0);
    assert_eq!(activity.calls("DescribeSubnets").len(), 0);
    // One of the driver's resyncs may have been under way; three fell due.
    assert!(activity.calls("GetRole").len() <= 1);
}
