//! The admission policy lets each of the operator's writes through, and stops the others that RBAC allows.

use anyhow::Result;
use efs_operator_planner::model::names;
use efs_operator_sandbox::control_plane::User;
use efs_operator_sandbox::driver::{CONTROLLER_PODS, Driver, NODE_PODS};
use efs_operator_sandbox::nodes::Compute;
use efs_operator_sandbox::{Options, Sandbox, wait};
use http::{Method, Request};
use kube::{Client, ResourceExt};
use serde_json::{Value, json};

const VOLUMES: &str = "/api/v1/persistentvolumes";
const CLAIMS: &str = "/api/v1/namespaces/default/persistentvolumeclaims";
const CLASSES: &str = "/apis/storage.k8s.io/v1/storageclasses";
const ACCOUNTS: &str = "/api/v1/namespaces/kube-system/serviceaccounts";
const EBS: &str = "ebs.csi.aws.com";

/// These tests take less time than a control plane takes to start, so they use one in turn.
static TURN: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

#[derive(Debug)]
struct Write(Method, String, Value);

fn create(collection: &str, object: Value) -> Write {
    Write(Method::POST, collection.to_owned(), object)
}

fn patch(collection: &str, name: &str, change: Value) -> Write {
    Write(Method::PATCH, format!("{collection}/{name}"), change)
}

fn delete(collection: &str, name: &str) -> Write {
    Write(
        Method::DELETE,
        format!("{collection}/{name}"),
        json!({"dryRun": ["All"]}),
    )
}

impl Write {
    /// The API server's refusal of a dry run, if there is one.
    async fn refusal(&self, client: &Client) -> Result<Option<String>> {
        let format = if self.0 == Method::PATCH {
            "application/merge-patch+json"
        } else {
            "application/json"
        };
        let request = Request::builder()
            .method(&self.0)
            .uri(format!("{}?dryRun=All", self.1))
            .header("content-type", format)
            .body(self.2.to_string().into_bytes())?;
        match client.request_text(request).await {
            Ok(_) => Ok(None),
            Err(kube::Error::Api(status)) => Ok(Some(status.message)),
            Err(error) => Err(error.into()),
        }
    }
}

/// The operator may make the `allowed` writes. Of the `denied`, only an administrator may.
async fn judge(sandbox: &Sandbox, allowed: &[Write], denied: &[Write]) -> Result<()> {
    let operator = sandbox.control_plane().client_as(User::Operator).await?;
    wait::until("the policy to take effect", || denied[0].refusal(&operator)).await?;
    for write in allowed {
        assert_eq!(write.refusal(&operator).await?, None, "{write:?}");
    }
    for write in denied {
        let refusal = write.refusal(&operator).await?.unwrap_or_default();
        assert!(
            refusal.contains("denied request: the operator"),
            "{write:?}: {refusal}"
        );
        assert_eq!(write.refusal(sandbox.client()).await?, None, "{write:?}");
    }
    Ok(())
}

fn with(mut object: Value, change: Value) -> Value {
    json_patch::merge(&mut object, &change);
    object
}

fn annotations(annotations: Value) -> Value {
    json!({"metadata": {"annotations": annotations}})
}

fn our_label() -> Value {
    json!({"metadata": {"labels": {names::STORAGE_TAG: "shared"}}})
}

fn false_owner() -> Value {
    json!({"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": "gone", "uid": "1"}]}})
}

fn our_name(claim: &str) -> String {
    names::persistent_volume("shared", "default", claim)
}

#[tokio::test]
async fn volumes() -> Result<()> {
    let volume = |name: &str, driver: &str| {
        json!({
            "apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name},
            "spec": {
                "accessModes": ["ReadWriteMany"], "capacity": {"storage": "1Gi"},
                "persistentVolumeReclaimPolicy": "Retain",
                "csi": {"driver": driver, "volumeHandle": "fs-0a1b2c3d::fsap-0a1b2c3d"},
            },
        })
    };
    let _turn = TURN.lock().await;
    let sandbox = Sandbox::start(Options::default()).await?;
    let (ours, disk) = (&our_name("homes"), &our_name("disk"));
    for (name, driver) in [
        (ours.as_str(), names::CSI_DRIVER),
        ("pvc-1", names::CSI_DRIVER),
        (disk, EBS),
    ] {
        sandbox.apply(&volume(name, driver)).await?;
    }
    let new = || {
        with(
            volume(&our_name(&"long".repeat(20)), names::CSI_DRIVER),
            our_label(),
        )
    };
    let made_by = |who: &str| annotations(json!({names::PROVISIONED_BY_ANNOTATION: who}));
    let provisioned = |name, who| {
        let policy = json!({"spec": {"persistentVolumeReclaimPolicy": "Delete"}});
        with(with(volume(name, names::CSI_DRIVER), made_by(who)), policy)
    };
    sandbox
        .apply(&provisioned("pvc-3", names::PROVISIONER))
        .await?;
    let migrated = annotations(json!({"pv.kubernetes.io/migrated-to": names::CSI_DRIVER}));
    let finalizers = ["kubernetes.io/pv-protection", names::VOLUME_FINALIZER];
    let delete_data = || json!({"spec": {"persistentVolumeReclaimPolicy": "Delete"}});
    let rebind = || json!({"spec": {"claimRef": {"namespace": "default", "name": "homes"}}});
    let allowed = [
        create(VOLUMES, new()),
        patch(VOLUMES, ours, with(our_label(), rebind())),
        delete(VOLUMES, ours),
        create(VOLUMES, provisioned("pvc-4", names::PROVISIONER)),
        patch(
            VOLUMES,
            "pvc-3",
            json!({"metadata": {"finalizers": finalizers}}),
        ),
        delete(VOLUMES, "pvc-3"),
    ];
    let denied = [
        create(VOLUMES, provisioned("pvc-4", names::CSI_DRIVER)),
        create(
            VOLUMES,
            with(provisioned("pvc-4", names::PROVISIONER), migrated),
        ),
        patch(VOLUMES, "pvc-1", made_by(names::PROVISIONER)),
        patch(VOLUMES, "pvc-3", made_by(names::CSI_DRIVER)),
        patch(VOLUMES, "pvc-3", rebind()),
        create(
            VOLUMES,
            with(
                new(),
                json!({"spec": {"csi": null, "hostPath": {"path": "/data"}}}),
            ),
        ),
        create(
            VOLUMES,
            with(new(), json!({"spec": {"csi": {"driver": EBS}}})),
        ),
        create(VOLUMES, with(new(), json!({"metadata": {"name": "pvc-2"}}))),
        create(VOLUMES, with(new(), delete_data())),
        patch(VOLUMES, ours, delete_data()),
        patch(VOLUMES, "pvc-1", our_label()),
        patch(VOLUMES, disk, rebind()),
        delete(VOLUMES, "pvc-1"),
        delete(VOLUMES, disk),
    ];
    judge(&sandbox, &allowed, &denied).await
}

#[tokio::test]
async fn claims() -> Result<()> {
    let claim = |name: &str, volume: Option<&str>| {
        json!({
            "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name},
            "spec": {
                "accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}},
                "storageClassName": "", "volumeName": volume,
            },
        })
    };
    let _turn = TURN.lock().await;
    let sandbox = Sandbox::start(Options::default()).await?;
    let ours = &our_name("homes");
    for (name, volume) in [
        ("homes", Some(ours.as_str())),
        ("database", Some("pvc-1")),
        ("pending", None),
    ] {
        sandbox.apply(&claim(name, volume)).await?;
    }
    let held = &names::claim_finalizer("fs-0a1b2c3d");
    let finalizers = |all: &[&str]| json!({"metadata": {"finalizers": all}});
    let allowed = [
        create(CLAIMS, with(claim("new", Some(ours)), our_label())),
        patch(CLAIMS, "homes", our_label()),
        delete(CLAIMS, "homes"),
        patch(
            CLAIMS,
            "pending",
            finalizers(&["kubernetes.io/pvc-protection", held]),
        ),
    ];
    let denied = [
        patch(CLAIMS, "pending", finalizers(&[held])),
        patch(
            CLAIMS,
            "pending",
            annotations(json!({names::OWNER_ANNOTATION: "1:1"})),
        ),
        patch(CLAIMS, "pending", false_owner()),
        create(CLAIMS, with(claim("new", None), our_label())),
        create(CLAIMS, claim("new", Some("pvc-1"))),
        patch(CLAIMS, "database", our_label()),
        patch(CLAIMS, "pending", json!({"spec": {"volumeName": ours}})),
        delete(CLAIMS, "database"),
    ];
    judge(&sandbox, &allowed, &denied).await
}

#[tokio::test]
async fn classes() -> Result<()> {
    let class = |name: &str, provisioner: &str| json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": name}, "provisioner": provisioner});
    let _turn = TURN.lock().await;
    let sandbox = Sandbox::start(Options::default()).await?;
    let marks = annotations(json!({
        names::DEFAULT_CLASS_ANNOTATION: "true", names::BETA_DEFAULT_CLASS_ANNOTATION: "true", "team": "data",
    }));
    sandbox.apply(&with(class("gp2", EBS), marks)).await?;
    sandbox.apply(&class("gp3", EBS)).await?;
    sandbox.apply(&class("efs", names::CSI_DRIVER)).await?;
    let demotion = annotations(json!({
        names::DEFAULT_CLASS_ANNOTATION: "false", names::BETA_DEFAULT_CLASS_ANNOTATION: null,
        names::DEMOTED_BY_ANNOTATION: "shared", names::DEMOTED_MARKS_ANNOTATION: "both",
    }));
    let options = || json!({"mountOptions": ["noatime"]});
    let zone = json!({"matchLabelExpressions": [{"key": "zone", "values": ["a"]}]});
    let allowed = [
        create(CLASSES, class("new", names::CSI_DRIVER)),
        create(CLASSES, class("new", names::PROVISIONER)),
        patch(CLASSES, "efs", with(our_label(), options())),
        delete(CLASSES, "efs"),
        patch(CLASSES, "gp2", demotion),
        patch(
            CLASSES,
            "gp3",
            annotations(json!({names::DEFAULT_CLASS_ANNOTATION: "true"})),
        ),
    ];
    let denied = [
        create(CLASSES, class("new", EBS)),
        delete(CLASSES, "gp2"),
        patch(CLASSES, "gp2", options()),
        patch(CLASSES, "gp2", our_label()),
        patch(CLASSES, "gp2", false_owner()),
        patch(
            CLASSES,
            "gp2",
            json!({"metadata": {"finalizers": [names::FINALIZER]}}),
        ),
        patch(CLASSES, "gp2", json!({"allowVolumeExpansion": true})),
        patch(CLASSES, "gp2", json!({"allowedTopologies": [zone]})),
        patch(CLASSES, "gp2", annotations(json!({"team": null}))),
        patch(CLASSES, "gp3", annotations(json!({"team": "data"}))),
    ];
    judge(&sandbox, &allowed, &denied).await
}

#[tokio::test]
async fn the_drivers_account_and_pods() -> Result<()> {
    let _turn = TURN.lock().await;
    let sandbox = Sandbox::start(Options::default()).await?;
    let driver = Driver::default();
    sandbox.add_nodes(Compute::Ec2).await?;
    sandbox.install_driver(&driver).await?;
    let evict = async |selector: &str| {
        let name = sandbox.pods(selector).await?[0].name_any();
        let eviction =
            json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}});
        anyhow::Ok(create(
            &format!("/api/v1/namespaces/kube-system/pods/{name}/eviction"),
            eviction,
        ))
    };
    let edit = |change| patch(ACCOUNTS, &driver.service_account, change);
    let role = "arn:aws:iam::123456789012:role/driver";
    let allowed = [
        edit(annotations(json!({
            names::ROLE_ANNOTATION: role, names::WRITTEN_ROLE_ANNOTATION: role, names::RESTARTS_ANNOTATION: "1",
        }))),
        evict(CONTROLLER_PODS).await?,
    ];
    let denied = [
        edit(annotations(json!({"eks.amazonaws.com/audience": "other"}))),
        edit(json!({"secrets": [{"name": "other"}]})),
        edit(json!({"imagePullSecrets": [{"name": "other"}]})),
        edit(json!({"automountServiceAccountToken": false})),
        edit(our_label()),
        evict(NODE_PODS).await?,
    ];
    judge(&sandbox, &allowed, &denied).await
}
