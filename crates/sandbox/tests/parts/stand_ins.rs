use efs_operator_sandbox::aws::{Fault, NewCluster};
use efs_operator_sandbox::claims::Mount;
use efs_operator_sandbox::driver::{CONTROLLER_PODS, Driver, NODE_PODS};
use efs_operator_sandbox::nodes::Compute;
use efs_operator_sandbox::{Options, Sandbox};
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use kube::ResourceExt;
use serde_json::{Value, json};

use crate::{TURN, cluster_with_driver, until};

async fn call(sandbox: &Sandbox, action: &str, params: Value) -> Value {
    let (service, operation) = action.split_once(':').unwrap();
    sandbox
        .aws()
        .call(service, operation, params)
        .await
        .unwrap()
}

/// Evicts the controller's pods, and gives the variables of their successors.
async fn replace_controllers(sandbox: &Sandbox) -> Vec<String> {
    let old = sandbox.pods(CONTROLLER_PODS).await.unwrap();
    for pod in &old {
        sandbox
            .namespaced::<Pod>("kube-system")
            .evict(&pod.name_any(), &Default::default())
            .await
            .unwrap();
    }
    let is_new = |pod: &Pod| {
        old.iter().all(|it| it.uid() != pod.uid()) && json!(pod.status)["phase"] == "Running"
    };
    until("new pods", async || {
        let pods = sandbox.pods(CONTROLLER_PODS).await.unwrap();
        pods.len() == 2 && pods.iter().all(is_new)
    })
    .await;
    let pods = sandbox.pods(CONTROLLER_PODS).await.unwrap();
    pods.iter()
        .map(|pod| json!(pod.spec)["containers"][0]["env"].to_string())
        .collect()
}

/// A role with the driver's policy that trusts both kinds of identity, named on its service account.
async fn annotate_driver(sandbox: &Sandbox) -> Value {
    let provider = json!({"Url": sandbox.cluster().issuer, "ClientIDList": ["sts.amazonaws.com"]});
    let provider = call(sandbox, "iam:CreateOpenIDConnectProvider", provider).await;
    let trust = json!({"Version": "2012-10-17", "Statement": [
        {"Effect": "Allow", "Action": "sts:AssumeRoleWithWebIdentity", "Principal": {"Federated": provider["OpenIDConnectProviderArn"]}},
        {"Effect": "Allow", "Action": ["sts:AssumeRole", "sts:TagSession"], "Principal": {"Service": "pods.eks.amazonaws.com"}},
    ]});
    let role = json!({"RoleName": "driver", "AssumeRolePolicyDocument": trust.to_string()});
    let role = call(sandbox, "iam:CreateRole", role).await["Role"]["Arn"].take();
    let policy = "arn:aws:iam::aws:policy/service-role/AmazonEFSCSIDriverPolicy";
    call(
        sandbox,
        "iam:AttachRolePolicy",
        json!({"RoleName": "driver", "PolicyArn": policy}),
    )
    .await;
    let metadata = json!({"namespace": "kube-system", "name": "efs-csi-controller-sa", "annotations": {"eks.amazonaws.com/role-arn": role}});
    sandbox
        .apply(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}))
        .await
        .unwrap();
    role
}

/// A file system with no mount target, and the class `efs` on it.
async fn create_class(sandbox: &Sandbox) -> Value {
    let id = call(
        sandbox,
        "efs:CreateFileSystem",
        json!({"CreationToken": "t"}),
    )
    .await["FileSystemId"]
        .take();
    let class = json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "efs"},
        "provisioner": "efs.csi.aws.com",
        "parameters": {"provisioningMode": "efs-ap", "fileSystemId": id, "directoryPerms": "700"},
    });
    sandbox.apply(&class).await.unwrap();
    id
}

#[tokio::test]
async fn a_claim_needs_credentials_and_a_pod_needs_a_path() {
    let _turn = TURN.lock().await;
    let sandbox = cluster_with_driver().await;
    let file_system = create_class(&sandbox).await;
    annotate_driver(&sandbox).await;
    sandbox
        .create_claim("default", "data", Some("efs"))
        .await
        .unwrap();
    let refusal = sandbox
        .first_outcome("default", "data")
        .await
        .unwrap()
        .unwrap_err();
    assert!(refusal.contains("no EC2 IMDS role found"), "{refusal}");

    replace_controllers(&sandbox).await;
    until("the claim to bind", async || {
        sandbox
            .bound_volume("default", "data")
            .await
            .unwrap()
            .is_some()
    })
    .await;
    let mount = async |node| sandbox.mount("default", "data", node).await.unwrap();
    assert!(matches!(mount("node-a").await, Mount::Failed(_)));

    let cluster = sandbox.cluster();
    let target = json!({"FileSystemId": file_system, "SubnetId": cluster.subnets[0].id, "SecurityGroups": [cluster.cluster_security_group_id]});
    call(&sandbox, "efs:CreateMountTarget", target).await;
    assert_eq!(mount("node-a").await, Mount::Mounted);
    assert!(matches!(mount("node-b").await, Mount::Failed(_)));

    let access_points = async || {
        sandbox.aws().snapshot().await.unwrap().file_systems[0]
            .access_points
            .len()
    };
    assert_eq!(access_points().await, 1);
    sandbox
        .namespaced::<PersistentVolumeClaim>("default")
        .delete("data", &Default::default())
        .await
        .unwrap();
    until("the access point to go", async || {
        access_points().await == 0
    })
    .await;
}

#[tokio::test]
async fn new_pods_get_the_association_or_the_annotation_or_nothing() {
    let _turn = TURN.lock().await;
    let sandbox = cluster_with_driver().await;
    let role = annotate_driver(&sandbox).await;
    sandbox.behave(|it| it.bare_pods = 1);
    let variables = replace_controllers(&sandbox).await;
    assert_eq!(
        variables
            .iter()
            .filter(|it| it.contains("AWS_ROLE_ARN"))
            .count(),
        1
    );

    let association = json!({"clusterName": "demo", "namespace": "kube-system", "serviceAccount": "efs-csi-controller-sa", "roleArn": role});
    call(&sandbox, "eks:CreatePodIdentityAssociation", association).await;
    for variables in replace_controllers(&sandbox).await {
        assert!(
            variables.contains("AWS_CONTAINER_CREDENTIALS_FULL_URI")
                && !variables.contains("AWS_ROLE_ARN")
        );
    }
    create_class(&sandbox).await;
    sandbox
        .create_claim("default", "data", Some("efs"))
        .await
        .unwrap();
    sandbox
        .first_outcome("default", "data")
        .await
        .unwrap()
        .unwrap();
}

#[tokio::test]
async fn the_driver_waits_for_a_node_that_is_not_fargate() {
    let _turn = TURN.lock().await;
    let cluster = NewCluster {
        ip_family: "ipv6",
        ..Default::default()
    };
    let sandbox = Sandbox::start(Options {
        cluster,
        ..Default::default()
    })
    .await
    .unwrap();
    sandbox.add_nodes(Compute::Fargate).await.unwrap();
    sandbox
        .install_driver(&Driver::new("storage", "efs-ctl"))
        .await
        .unwrap();
    let phases = async |selector| -> Vec<_> {
        sandbox
            .pods(selector)
            .await
            .unwrap()
            .iter()
            .map(|pod| json!(pod.status)["phase"].take())
            .collect()
    };
    assert_eq!(phases(CONTROLLER_PODS).await, ["Pending"; 2]);
    assert!(phases(NODE_PODS).await.is_empty());

    let node = sandbox
        .add_node("ec2", &sandbox.cluster().subnets[0], Compute::Ec2)
        .await
        .unwrap();
    assert!(
        sandbox
            .mount_attempt("fs-0", &node)
            .await
            .unwrap()
            .address
            .contains(':')
    );
    until("the controller", async || {
        phases(CONTROLLER_PODS).await == ["Running"; 2]
    })
    .await;
    until("the node plugin", async || {
        phases(NODE_PODS).await == ["Running"]
    })
    .await;
    sandbox.remove_node("ec2").await.unwrap();
    until("the controller to lose its node", async || {
        phases(CONTROLLER_PODS).await == ["Pending"; 2]
    })
    .await;
}

#[tokio::test]
async fn a_reused_sandbox_starts_empty() {
    let _turn = TURN.lock().await;
    for _ in 0..4 {
        let sandbox = cluster_with_driver().await;
        assert_eq!(sandbox.pods(CONTROLLER_PODS).await.unwrap().len(), 2);
        assert!(
            sandbox
                .aws()
                .snapshot()
                .await
                .unwrap()
                .file_systems
                .is_empty()
        );
        create_class(&sandbox).await;
        sandbox
            .create_claim("default", "data", Some("efs"))
            .await
            .unwrap();
        let fault = sandbox
            .aws()
            .inject(Fault::throttle().on("efs:Describe*"))
            .await
            .unwrap();
        assert_eq!(sandbox.aws().hits(&fault).await.unwrap(), 0);
    }
}
