//! What `iam-policy` itself needs of AWS.

use crate::support::*;

#[tokio::test]
async fn the_policy_is_the_same_with_and_without_credentials() {
    let world = World::setup().empty().start().await;
    let looked_up = world.cli(&["iam-policy"]).await.json();

    world
        .aws()
        .inject(Fault::expired_credentials())
        .await
        .unwrap();
    let failed = world.cli(&["iam-policy"]).await;
    assert_eq!((failed.code, failed.stdout.as_str()), (Some(1), ""));
    assert!(failed.stderr.contains("--account-id"), "{failed:?}");
    let given = [
        "iam-policy",
        "--account-id=1234-5678-9012",
        "--oidc-issuer",
        &world.cluster().issuer,
        "--vpc-id",
        &world.cluster().vpc_id,
    ];
    assert_eq!(world.cli(&given).await.json(), looked_up);
}

#[tokio::test]
async fn missing_credentials_and_a_missing_region_are_named() {
    let world = World::setup().empty().start().await;
    for (variable, words) in [
        ("AWS_ACCESS_KEY_ID", "no AWS credentials were found"),
        ("AWS_REGION", "set AWS_REGION"),
    ] {
        let mut command = world.cli_command(&["iam-policy"]);
        command.env_remove(variable);
        let failed = run(command, "").await;
        assert!(failed.stderr.contains(words), "{failed:?}");
    }
}

#[tokio::test]
async fn a_passing_fault_gives_no_wider_policy() {
    let world = World::setup().empty().start().await;
    world
        .aws()
        .inject(Fault::throttle().on("eks:DescribeCluster"))
        .await
        .unwrap();
    let failed = world.cli(&["iam-policy", "--driver-identity=none"]).await;
    assert_eq!((failed.code, failed.stdout.as_str()), (Some(1), ""));
    assert_mentions(&failed.stderr, &["try again", "--vpc-id"]);
}
