use efs_operator_sandbox::operator::{Operator, RequestKind};
use efs_operator_sandbox::{Options, Sandbox};
use futures::StreamExt;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Secret, ServiceAccount};
use k8s_openapi::api::storage::v1::StorageClass;
use kube::api::{ListParams, PostParams};
use kube::{Api, Client, Config, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::{TURN, until};

/// An operator that is never started, and a client that takes its way to the API server.
async fn as_operator(sandbox: &Sandbox, flags: &[&str]) -> (Operator, Client) {
    let flags = flags.iter().map(ToString::to_string).collect();
    let operator = Operator::new(sandbox, "true", "operator", flags)
        .await
        .unwrap();
    let client = Config::new(operator.api.url().parse().unwrap())
        .try_into()
        .unwrap();
    (operator, client)
}

fn named<K: DeserializeOwned>(name: &str) -> K {
    serde_json::from_value(json!({"metadata": {"name": name}, "provisioner": "efs.csi.aws.com"}))
        .unwrap()
}

fn code<T>(result: kube::Result<T>) -> u16 {
    match result {
        Ok(_) => 200,
        Err(kube::Error::Api(status)) => status.code,
        Err(error) => panic!("{error}"),
    }
}

#[tokio::test]
async fn the_operator_has_its_rbac_wherever_the_driver_is() {
    let _turn = TURN.lock().await;
    let sandbox = Sandbox::start(Options::default()).await.unwrap();
    let flags = [
        "--driver-namespace=storage",
        "--driver-service-account",
        "efs-ctl",
    ];
    let (mut operator, client) = as_operator(&sandbox, &flags).await;
    let get = async |namespace, name| {
        code(
            Api::<ServiceAccount>::namespaced(client.clone(), namespace)
                .get(name)
                .await,
        )
    };
    assert_eq!(
        code(
            Api::<Secret>::all(client.clone())
                .list(&ListParams::default())
                .await
        ),
        403
    );
    assert_eq!(get("kube-system", "default").await, 403);
    until("the usual role", async || {
        get("kube-system", "efs-csi-controller-sa").await == 404
    })
    .await;

    operator.start().await.unwrap();
    until("the new role", async || {
        get("storage", "efs-ctl").await == 404
    })
    .await;
    until("the old role to go", async || {
        get("kube-system", "efs-csi-controller-sa").await == 403
    })
    .await;
}

#[tokio::test]
async fn a_crash_performs_one_write_holds_its_reply_and_refuses_the_rest() {
    let _turn = TURN.lock().await;
    let sandbox = Sandbox::start(Options::default()).await.unwrap();
    let (operator, client) = as_operator(&sandbox, &[]).await;
    let classes = Api::<StorageClass>::all(client.clone());
    let leases = Api::<Lease>::namespaced(client, "efs-operator");
    let params = PostParams::default();
    let mut watch = classes
        .watch(&Default::default(), "0")
        .await
        .unwrap()
        .boxed();

    operator.api.crash_at_write(2);
    leases
        .create(&params, &named("efs-operator"))
        .await
        .unwrap();
    classes.create(&params, &named("first")).await.unwrap();
    let second = named("second");
    let (held, ()) = tokio::join!(classes.create(&params, &second), async {
        until("the crash", async || operator.api.has_crashed()).await;
        assert_eq!(code(classes.create(&params, &named("third")).await), 502);
        while watch.next().await.is_some() {}
        operator.api.restore();
    });

    assert_eq!(code(held), 502);
    let names: Vec<_> = classes
        .list(&Default::default())
        .await
        .unwrap()
        .iter()
        .map(ResourceExt::name_any)
        .collect();
    assert_eq!(names, ["first", "second"]);
    let kinds: Vec<_> = operator.api.requests().iter().map(|it| it.kind).collect();
    use RequestKind::*;
    assert_eq!(kinds, [Read, LeaseWrite, Write, Write, Read]);
}
