//! Flags, variables and AWS profiles, as the program itself takes them.

use std::fs;
use std::process::Command;

use efs_operator_sandbox::aws::Aws;
use tempfile::TempDir;

use crate::support::*;

async fn operator(args: &[&str], variables: &[(&str, &str)]) -> Outcome {
    let mut command = Command::new(BINARY);
    command
        .env_clear()
        .args(args)
        .envs(variables.iter().copied());
    command.env("AWS_EC2_METADATA_DISABLED", "true");
    run(command, "").await
}

#[tokio::test]
async fn every_flag_is_a_variable_and_an_empty_one_is_unset() {
    let help = operator(&["run", "--help"], &[]).await.success();
    let flags = help
        .lines()
        .filter_map(|line| line.trim().strip_prefix("--"));
    let variables: Vec<_> = flags
        .filter_map(|rest| rest.split([' ', '[']).next())
        .map(|flag| format!("EFS_OPERATOR_{}", flag.to_uppercase().replace('-', "_")))
        .collect();
    assert!(variables.len() >= 17, "{help}");
    for variable in &variables {
        assert!(help.contains(&format!("{variable}=")), "{variable}");
    }
    let empty: Vec<_> = variables.iter().map(|name| (name.as_str(), "")).collect();
    operator(&["crd"], &empty).await.success();
}

#[tokio::test]
async fn a_mistake_exits_with_1_and_names_the_cure() {
    for (args, variables, cure) in [
        (&["run"][..], &[][..], "--cluster-name"),
        (&["run", "--vpc-id", "main"], &[], "vpc-0123456789abcdef0"),
        (&["run"], &[("EFS_OPERATOR_TAG", "a=b,aws:c=d")], "reserved"),
    ] {
        let outcome = operator(args, variables).await;
        assert_eq!(outcome.code, Some(1), "{outcome:?}");
        assert!(outcome.stderr.contains(cure), "{outcome:?}");
    }
}

/// A command that needs only to know its account, with this as `~/.aws/config` and no other credentials.
async fn with_profile(aws: &Aws, home: &TempDir, config: &str) -> Outcome {
    fs::create_dir_all(home.path().join(".aws")).unwrap();
    fs::write(home.path().join(".aws/config"), config).unwrap();
    let path = std::env::var("PATH").unwrap();
    let mut variables = aws.environment("").to_vec();
    variables.retain(|(name, _)| !name.contains("ACCESS_KEY"));
    variables.extend([
        ("HOME", home.path().to_str().unwrap()),
        ("PATH", &path),
        ("AWS_ENDPOINT_URL_SIGNIN", aws.url()),
    ]);
    operator(
        &[
            "iam-policy",
            "--cluster-name=demo",
            "--driver-identity=none",
        ],
        &variables,
    )
    .await
}

async fn last_access_key(aws: &Aws) -> String {
    aws.calls_since(0)
        .await
        .unwrap()
        .calls
        .pop()
        .unwrap()
        .access_key
}

#[tokio::test]
async fn a_profile_of_aws_login_works_and_once_expired_names_the_cure() {
    let (aws, home) = (Aws::start().await.unwrap(), TempDir::new().unwrap());
    let config = "[default]\nlogin_session = arn:aws:iam::123456789012:user/admin";
    let signed_out = with_profile(&aws, &home, config).await;
    assert_mentions(&signed_out.stderr, &["Run `aws login`"]);

    // The file is named after the SHA-256 of the session.
    let cache = home.path().join(".aws/login/cache");
    let file = cache.join("3bc116bc89c2aaafd2966cc3739259adf8e7b4b69c08c4e21f4dd28c17bb78d4.json");
    fs::create_dir_all(cache).unwrap();
    // A renewal is signed with this: a P-256 key in SEC 1's form.
    let key =
        aws_smithy_types::base64::encode([&[0x30, 37, 2, 1, 1, 4, 32][..], &[1; 32]].concat());
    let log_in_until = |expiry: &str| {
        let session = json!({
            "accessToken": {"accessKeyId": "of-login", "secretAccessKey": "x", "sessionToken": "x", "accountId": "123456789012", "expiresAt": expiry},
            "clientId": "x", "refreshToken": "x",
            "dpopKey": format!("-----BEGIN EC PRIVATE KEY-----\n{key}\n-----END EC PRIVATE KEY-----\n"),
        });
        fs::write(&file, session.to_string()).unwrap();
    };
    log_in_until("2999-01-01T00:00:00Z");
    with_profile(&aws, &home, config).await.success();
    assert_eq!(last_access_key(&aws).await, "of-login");

    log_in_until("2001-01-01T00:00:00Z");
    let expired = with_profile(&aws, &home, config).await;
    assert_mentions(&expired.stderr, &["token has expired", "Run `aws login`"]);
}

#[tokio::test]
async fn a_credential_process_works_and_a_profile_that_must_ask_names_the_cure() {
    let (aws, home) = (Aws::start().await.unwrap(), TempDir::new().unwrap());
    let keys = json!({"Version": 1, "AccessKeyId": "of-process", "SecretAccessKey": "x"});
    let process = format!("credential_process = echo '{keys}'");
    with_profile(&aws, &home, &format!("[default]\n{process}"))
        .await
        .success();
    assert_eq!(last_access_key(&aws).await, "of-process");

    let trust = policy(json!([{
        "Effect": "Allow", "Principal": {"AWS": "*"}, "Action": "sts:AssumeRole",
        "Condition": {"Bool": {"aws:MultiFactorAuthPresent": "true"}},
    }]));
    let role = json!({"RoleName": "admin", "AssumeRolePolicyDocument": trust});
    let _: Value = aws.call("iam", "CreateRole", role).await.unwrap();
    let with_mfa = format!(
        "[default]\nrole_arn = arn:aws:iam::123456789012:role/admin\nsource_profile = user\n\
         mfa_serial = arn:aws:iam::123456789012:mfa/user\n[profile user]\n{process}"
    );
    for (config, cause) in [
        (&*with_mfa, "mfa_serial"),
        (
            "[default]\ncredential_process = echo no terminal >&2 && false",
            "no terminal",
        ),
    ] {
        let refused = with_profile(&aws, &home, config).await;
        assert_eq!(refused.code, Some(1));
        assert_mentions(
            &refused.stderr,
            &[cause, "aws configure export-credentials"],
        );
    }
}
