//! The nodes and volumes of a large cluster, about as bulky as real ones.

use anyhow::Result;
use efs_operator_sandbox::Sandbox;
use efs_operator_sandbox::driver::{DRIVER_NAME, csi_node};
use efs_operator_sandbox::nodes::Compute;
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::{Node, PersistentVolume, PersistentVolumeClaim};
use kube::api::Patch;
use serde_json::{Value, json};

const REQUESTS_AT_ONCE: usize = 4;
/// As many as a kubelet reports.
const IMAGES: usize = 50;
const FIRST_GID: u32 = 50_000;

/// Adds nodes until there are `count`.
pub async fn add_nodes(sandbox: &Sandbox, count: usize) -> Result<()> {
    let subnets = &sandbox.cluster().subnets;
    let bulk = Patch::Merge(node_bulk());
    let add = async |number: usize| {
        let name = format!("node-{number}.eu-west-1.compute.internal");
        let subnet = &subnets[number % subnets.len()];
        sandbox.add_node(&name, subnet, Compute::Ec2).await?;
        sandbox.apply(&csi_node(&name, true)).await?;
        let nodes = sandbox.all::<Node>();
        nodes
            .patch_status(&name, &Default::default(), &bulk)
            .await?;
        anyhow::Ok(())
    };
    let numbers = stream::iter(sandbox.nodes().await?.len()..count).map(Ok);
    numbers.try_for_each_concurrent(REQUESTS_AT_ONCE, add).await
}

fn node_bulk() -> Value {
    let image = |number: usize| {
        let name = format!("registry.example/team-{number}/application");
        json!({"names": [format!("{name}@sha256:{number:064x}"), format!("{name}:v1.2.3")], "sizeBytes": 123_456_789})
    };
    let resources =
        json!({"cpu": "8", "memory": "32Gi", "ephemeral-storage": "100Gi", "pods": "110"});
    let images: Vec<_> = (0..IMAGES).map(image).collect();
    json!({"status": {"images": images, "capacity": resources, "allocatable": resources}})
}

/// Spreads `count` volumes over the file systems, each with an access point as the driver makes it.
pub async fn add_volumes(sandbox: &Sandbox, count: usize) -> Result<()> {
    let file_systems = sandbox.aws().snapshot().await?.file_systems;
    let mut handles = Vec::new();
    for (index, file_system) in file_systems.iter().enumerate() {
        let id = &file_system.file_system_id;
        let share = u32::try_from((count + index) / file_systems.len())?;
        let made = sandbox
            .aws()
            .create_access_points(id, FIRST_GID..FIRST_GID + share)
            .await?;
        let class = &file_system.tags["efs-operator.io/storage"];
        handles
            .extend((made.iter()).map(|access_point| (class, format!("efs:{id}::{access_point}"))));
    }
    let add = async |(number, (class, handle)): (usize, (&String, String))| {
        let volume = serde_json::from_value(volume(number, class, &handle))?;
        let volumes = sandbox.all::<PersistentVolume>();
        volumes.create(&Default::default(), &volume).await?;
        anyhow::Ok(())
    };
    let handles = stream::iter(handles).enumerate().map(Ok);
    handles.try_for_each_concurrent(REQUESTS_AT_ONCE, add).await
}

/// What the claims of [`add_provisioned_claims`] are named after.
pub const PROVISIONED: &str = "application-data";

/// Claims with volumes and access points like the operator's own, on the only file system.
pub async fn add_provisioned_claims(sandbox: &Sandbox, class: &str, count: usize) -> Result<()> {
    let file_system = sandbox.aws().snapshot().await?.file_systems.remove(0);
    let (id, model) = (&file_system.file_system_id, &file_system.access_points[0]);
    let tags = Vec::from_iter(
        model
            .tags
            .iter()
            .map(|(key, value)| json!({"Key": key, "Value": value})),
    );
    let add = async |number: usize| {
        let gid = FIRST_GID as usize + number;
        let request = json!({
            "FileSystemId": id, "ClientToken": format!("efs-claim-{number:054}"), "Tags": tags,
            "PosixUser": {"Uid": gid, "Gid": gid}, "RootDirectory": model.root_directory,
        });
        let made = sandbox
            .aws()
            .call("efs", "CreateAccessPoint", request)
            .await?;
        let handle = format!(
            "{id}::{}",
            made["AccessPointId"].as_str().unwrap_or_default()
        );
        let mut volume = volume(number, class, &handle);
        volume["metadata"]["annotations"]["pv.kubernetes.io/provisioned-by"] =
            json!("efs-operator.io/access-point");
        volume["spec"]["claimRef"]["uid"].take();
        let claim = serde_json::from_value(json!({
            "metadata": {"name": volume["spec"]["claimRef"]["name"]},
            "spec": {
                "accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "5Gi"}},
                "storageClassName": class, "volumeName": volume["metadata"]["name"],
            },
        }));
        let (volumes, claims) = (
            sandbox.all::<PersistentVolume>(),
            sandbox.namespaced::<PersistentVolumeClaim>("default"),
        );
        volumes
            .create(&Default::default(), &serde_json::from_value(volume)?)
            .await?;
        claims.create(&Default::default(), &claim?).await?;
        anyhow::Ok(())
    };
    let numbers = stream::iter(0..count).map(Ok);
    numbers.try_for_each_concurrent(REQUESTS_AT_ONCE, add).await
}

fn volume(number: usize, class: &str, handle: &str) -> Value {
    let uid = format!("00000000-0000-4000-8000-{number:012x}");
    json!({
        "metadata": {"name": format!("pvc-{uid}"), "annotations": {"pv.kubernetes.io/provisioned-by": DRIVER_NAME}},
        "spec": {
            "accessModes": ["ReadWriteMany"],
            "capacity": {"storage": "5Gi"},
            "storageClassName": class,
            "claimRef": {"namespace": "default", "name": format!("{PROVISIONED}-{number}"), "uid": uid},
            "persistentVolumeReclaimPolicy": "Retain",
            "csi": {"driver": DRIVER_NAME, "volumeHandle": handle},
        },
    })
}
