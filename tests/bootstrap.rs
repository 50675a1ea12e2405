//! `bootstrap` gives the operator a role that works, and touches nothing else.

use std::collections::BTreeSet;
use std::fs;

use efs_operator_planner::model::names;
use efs_operator_sandbox::aws::REGION;
use efs_operator_sandbox::{install, manifests};

use crate::support::*;

const OPERATOR: &str = "efs-operator";

async fn bootstrap(world: &World, flags: &[&str]) -> Outcome {
    world
        .cli(&[&["bootstrap", "--yes", "-ojson"], flags].concat())
        .await
}

async fn steps(world: &World, flags: &[&str]) -> Vec<String> {
    let report = bootstrap(world, flags).await.json();
    let steps = report["steps"].as_array().unwrap().iter();
    steps
        .map(|step| step["action"].as_str().unwrap().to_owned())
        .collect()
}

async fn assert_nothing_written(world: &World) {
    let calls = world.aws().calls_since(0).await.unwrap().calls;
    assert!(!calls.iter().any(|call| call.write), "{calls:#?}");
}

#[tokio::test]
async fn its_role_takes_the_operator_to_ready_and_a_second_run_changes_nothing() {
    let mut world = World::setup().stopped().start().await;
    let report = bootstrap(&world, &[]).await.json();
    let before = world.snapshot().await;
    assert_eq!(steps(&world, &[]).await, [""; 0]);
    assert_eq!(world.snapshot().await, before);

    let role = report["roleArn"].as_str().unwrap();
    assert!(
        report["installCommand"]
            .as_str()
            .unwrap()
            .contains(&format!("roleArn={role}"))
    );
    let issuer = &world.cluster().issuer;
    let stranger = world
        .aws()
        .can_assume_by_token(role, issuer, "default", OPERATOR)
        .await;
    assert!(stranger.unwrap().is_err());

    let token = tempfile::NamedTempFile::new().unwrap();
    fs::write(&token, service_account_token(issuer)).unwrap();
    let mut command = world.operator.command();
    command
        .env_remove("AWS_ACCESS_KEY_ID")
        .env("AWS_ROLE_ARN", role)
        .env("AWS_WEB_IDENTITY_TOKEN_FILE", token.path());
    world.operator.start_with(command).await.unwrap();
    world.apply_spec("shared", "").await;
    world.ready("shared").await;
    world.assert_class_works("shared").await;
    assert_eq!(
        world.activity().await.aws.len(),
        0,
        "it used its static key"
    );
}

/// The simulated STS reads the claims, and checks no signature.
fn service_account_token(issuer: &str) -> String {
    let subject = format!("system:serviceaccount:{OPERATOR}:{OPERATOR}");
    let claims = json!({"iss": issuer, "sub": subject, "aud": names::STS_AUDIENCE});
    let encoded = aws_smithy_types::base64::encode(claims.to_string());
    format!(
        "e30.{}.unsigned",
        encoded
            .replace('+', "-")
            .replace('/', "_")
            .trim_end_matches('=')
    )
}

#[tokio::test]
async fn it_follows_changed_flags_and_switches_identity_either_way() {
    let world = World::setup().empty().start().await;
    let (aws, role) = (world.aws(), names::operator_role("demo", REGION));
    let by_association = async || {
        aws.can_assume_by_association(&role, "demo", OPERATOR, OPERATOR)
            .await
            .unwrap()
    };
    let pod_identity = ["--driver-identity=pod-identity", "--role-path=/platform/"];
    let report = bootstrap(&world, &pod_identity).await.json();
    assert!(
        !report["installCommand"]
            .as_str()
            .unwrap()
            .contains("roleArn")
    );
    assert_eq!(by_association().await, Ok(()));
    assert_eq!(world.snapshot().await.oidc_providers, []);
    assert_eq!(steps(&world, &pod_identity).await, [""; 0]);

    let expected = [
        "CreateOidcProvider",
        "SetTrustPolicy",
        "Tag",
        "PutOperatorPolicy",
        "DeleteAssociation",
    ];
    assert_eq!(steps(&world, &["--tag=team=data"]).await, expected);
    let by_token = aws.can_assume_by_token(&role, &world.cluster().issuer, OPERATOR, OPERATOR);
    assert_eq!(by_token.await.unwrap(), Ok(()));
    let policy = world.cli(&["iam-policy"]).await.json();
    assert_eq!(
        world.snapshot().await.roles[0].other["InlinePolicies"],
        json!({OPERATOR: policy})
    );

    bootstrap(&world, &["--identity=pod-identity"])
        .await
        .success();
    assert_eq!(by_association().await, Ok(()));
}

#[tokio::test]
async fn it_carries_on_after_lost_replies_and_a_denial() {
    let world = World::setup().empty().start().await;
    let aws = world.aws();
    aws.inject(Fault::lose_reply().on("iam:CreateRole").times(1))
        .await
        .unwrap();
    let denial = aws
        .inject(Fault::deny().on("iam:PutRolePolicy"))
        .await
        .unwrap();
    let failed = bootstrap(&world, &[]).await;
    assert_eq!(failed.code, Some(1));
    assert!(failed.stderr.contains("iam:PutRolePolicy"), "{failed:?}");
    aws.clear_fault(&denial).await.unwrap();
    assert_eq!(steps(&world, &[]).await, ["PutOperatorPolicy"]);
}

#[tokio::test]
async fn it_writes_nothing_to_print_without_consent_or_over_a_foreign_role() {
    let world = World::setup().empty().start().await;
    let printed = world.cli(&["bootstrap", "--print"]).await.json();
    assert_eq!(printed["policy"], world.cli(&["iam-policy"]).await.json());
    let unasked = world.cli(&["bootstrap"]).await;
    assert!(unasked.stderr.contains("pass --yes"), "{unasked:?}");
    let misnamed = bootstrap(&world, &["--cluster-name=deom"]).await;
    assert!(misnamed.stderr.contains("no cluster deom"), "{misnamed:?}");

    for (place, cure) in [
        ("us-east-1:123456789012", "AWS_REGION=us-east-1"),
        ("eu-west-1:210987654321", "AWS_PROFILE"),
    ] {
        let file = tempfile::NamedTempFile::new().unwrap();
        let context = json!({"name": "other", "context": {"cluster": format!("arn:aws:eks:{place}:cluster/demo")}});
        fs::write(
            &file,
            json!({"current-context": "other", "contexts": [context]}).to_string(),
        )
        .unwrap();
        let kubeconfig = file.path().to_str().unwrap();
        let elsewhere = bootstrap(&world, &["--kubeconfig", kubeconfig]).await;
        assert_mentions(&elsewhere.stderr, &[cure]);
        let teardown = ["teardown", "--cluster-name=old", "--kubeconfig", kubeconfig];
        assert_mentions(&world.cli(&teardown).await.stderr, &[cure]);
    }

    let role = json!({"RoleName": printed["name"], "AssumeRolePolicyDocument": printed["trustPolicy"].to_string()});
    world.by_hand("iam:CreateRole", role).await;
    let refused = bootstrap(&world, &[]).await;
    assert!(
        refused.stderr.contains("bootstrap did not make it"),
        "{refused:?}"
    );
    assert_nothing_written(&world).await;
}

#[tokio::test]
async fn it_installs_the_driver_once_where_only_the_csi_driver_object_exists() {
    let world = World::setup().without_driver().stopped().start().await;
    world
        .install_driver_pieces(&Driver::default(), &[Piece::CsiDriver])
        .await
        .unwrap();
    let elsewhere = bootstrap(&world, &["--install-driver", "--driver-namespace=storage"]).await;
    assert!(
        elsewhere.stderr.contains("Drop --driver-namespace"),
        "{elsewhere:?}"
    );
    assert_nothing_written(&world).await;

    bootstrap(&world, &["--install-driver"]).await.success();
    let addons = world.snapshot().await.addons;
    assert_eq!(addons[0]["addonName"], "aws-efs-csi-driver");
    assert_eq!(addons[0]["status"], "ACTIVE");
    assert_eq!(steps(&world, &["--install-driver"]).await, [""; 0]);
}

#[tokio::test]
async fn it_never_installs_over_a_driver_wherever_that_runs() {
    let world = World::setup()
        .driver_at("storage", "efs-ctl")
        .stopped()
        .start()
        .await;
    let outcome = bootstrap(&world, &["--install-driver"]).await;
    assert!(
        outcome.stderr.contains("storage/efs-csi-controller"),
        "{outcome:?}"
    );
    outcome.success();
    assert_eq!(world.snapshot().await.addons.len(), 0);
}

#[tokio::test]
async fn its_install_command_takes_every_flag_through_a_shell_and_helm() {
    let world = World::setup().empty().start().await;
    let vpc = format!("--vpc-id={}", world.cluster().vpc_id);
    let kubeconfig = format!(
        "--kubeconfig={}",
        world.control_plane().kubeconfig().display()
    );
    let for_the_pod = [
        "--cluster-name=demo",
        &vpc,
        "--oidc-issuer=https://issuer.example/id/1",
        "--driver-namespace=csi",
        "--driver-service-account=controller",
        "--driver-identity=pod-identity",
        "--driver-role-arn=arn:aws:iam::123456789012:role/driver",
        "--role-path=/a,b/",
        "--permissions-boundary=arn:aws:iam::123456789012:policy/boundary",
        "--tag=cost.centre=R and D",
        "--tag=id=007",
        "--resync-interval=1m 30s",
        // The flag's default, but not the chart's.
        "--http-address=0.0.0.0:8080",
        "--leader-election=false",
        "--namespace=ops",
        "--log-format=text",
        "--log-libraries=true",
    ];
    let flags = [&for_the_pod[..], &[&kubeconfig, "--context=sandbox"]].concat();
    let help = world.cli(&["run", "--help"]).await.success();
    let options = help.lines().filter_map(|it| it.trim().strip_prefix("--"));
    for name in options.filter_map(|it| it.split([' ', '[']).next()) {
        let is_given = flags.iter().any(|it| it.starts_with(&format!("--{name}=")));
        assert!(is_given, "give --{name} a value here");
    }

    let outcome = world
        .cli(&[&["bootstrap", "--print", "--identity=irsa"], &flags[..]].concat())
        .await;
    let printed = &outcome.stderr[outcome.stderr.find("helm install").expect(&outcome.stderr)..];
    assert_mentions(printed, &["--kubeconfig /", "--kube-context sandbox"]);
    let mut shell = world.command("sh");
    shell
        .args(["-c", &printed.replace("helm install", "\"$HELM\" template")])
        .env("HELM", install::helm().unwrap())
        .env("IMAGE", "registry.example/efs-operator")
        .env("IMAGE_ARCH", "arm64")
        .current_dir(project_path(""));
    let objects = manifests::documents(&run(shell, "").await.success()).unwrap();
    let deployment = objects
        .iter()
        .find(|it| it["kind"] == "Deployment")
        .unwrap();
    assert_eq!(deployment["metadata"]["namespace"], "ops");
    let pod = &deployment["spec"]["template"]["spec"];
    assert_eq!(pod["nodeSelector"]["kubernetes.io/arch"], "arm64");
    let container = &pod["containers"][0];
    assert_mentions(
        &container["env"].to_string(),
        &[text(&outcome.json()["arn"]), REGION],
    );
    let args = container["args"]
        .as_array()
        .unwrap()
        .iter()
        .skip(1)
        .map(text);
    assert_eq!(BTreeSet::from_iter(args), for_the_pod.into());
}
