//! Storage as a claim and a pod meet it.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use k8s_openapi::api::core::v1::{
    Event, Node, NodeSelectorRequirement, PersistentVolume, PersistentVolumeClaim,
    PersistentVolumeSpec,
};
use k8s_openapi::api::storage::v1::CSIDriver;
use kube::ResourceExt;
use kube::api::ListParams;
use serde::Deserialize;
use serde_json::json;

use crate::aws::{MountAttempt, Verdict};
use crate::driver::{DRIVER_NAME, NODE_PODS};
use crate::nodes::{ZONE_LABEL, is_fargate};
use crate::stand_ins::is_ready;
use crate::{Sandbox, wait};

pub(crate) const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";

/// What becomes of a pod that wants a claim on one node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mount {
    Mounted,
    /// The volume's node affinity keeps the pod away.
    NotScheduled,
    Failed(String),
}

/// A volume handle, in the old or the new form.
pub(crate) struct Handle {
    pub file_system_id: String,
    pub access_point_id: Option<String>,
}

impl Handle {
    pub fn parse(handle: &str) -> Option<Self> {
        let parts: Vec<_> = handle
            .strip_prefix("efs:")
            .unwrap_or(handle)
            .split(':')
            .collect();
        let access_point_id = match parts[1..] {
            [] | [_] | [_, ""] => None,
            [_, id] if id.starts_with("fsap-") => Some(id.to_owned()),
            _ => return None,
        };
        let file_system_id = parts[0].to_owned();
        file_system_id.starts_with("fs-").then_some(Self {
            file_system_id,
            access_point_id,
        })
    }
}

impl Sandbox {
    /// Creates a claim, as if a pod were waiting for it. Without a class, the default applies.
    pub async fn create_claim(
        &self,
        namespace: &str,
        name: &str,
        class: Option<&str>,
    ) -> Result<()> {
        let nodes = self
            .all::<Node>()
            .list(&ListParams::default().limit(1))
            .await?;
        let consumer = nodes
            .items
            .first()
            .map(|node| json!({SELECTED_NODE: node.name_any()}));
        let claim = serde_json::from_value(json!({
            "metadata": {"name": name, "annotations": consumer},
            "spec": {
                "accessModes": ["ReadWriteMany"],
                "storageClassName": class,
                "resources": {"requests": {"storage": "1Gi"}},
            },
        }))?;
        self.namespaced::<PersistentVolumeClaim>(namespace)
            .create(&Default::default(), &claim)
            .await?;
        Ok(())
    }

    /// Waits until the claim is bound or its provisioning has failed once.
    pub async fn first_outcome(
        &self,
        namespace: &str,
        name: &str,
    ) -> Result<Verdict<PersistentVolume>> {
        // Kubernetes' binder reports a failure if it sees a claim before its new class.
        let about = format!(
            "reason=ProvisioningFailed,involvedObject.name={name},source!=persistentvolume-controller"
        );
        let about = ListParams::default().fields(&about);
        wait::until(&format!("the claim {namespace}/{name} to bind"), || async {
            if let Some(volume) = self.bound_volume(namespace, name).await? {
                return Ok(Some(Ok(volume)));
            }
            let failures = self.namespaced::<Event>(namespace).list(&about).await?;
            Ok(failures
                .into_iter()
                .find_map(|event| event.message)
                .map(Err))
        })
        .await
    }

    /// The claim's volume, if the claim exists and is bound.
    pub async fn bound_volume(
        &self,
        namespace: &str,
        name: &str,
    ) -> Result<Option<PersistentVolume>> {
        let claim = json!(
            self.namespaced::<PersistentVolumeClaim>(namespace)
                .get_opt(name)
                .await?
        );
        match claim["spec"]["volumeName"].as_str() {
            Some(volume) if claim["status"]["phase"] == "Bound" => {
                Ok(self.all().get_opt(volume).await?)
            }
            _ => Ok(None),
        }
    }

    /// Judges a claim as a pod on that node would meet it now.
    pub async fn mount(&self, namespace: &str, claim: &str, node: &str) -> Result<Mount> {
        let Some(volume) = self
            .bound_volume(namespace, claim)
            .await?
            .and_then(|it| it.spec)
        else {
            return Ok(Mount::Failed(format!(
                "the claim {namespace}/{claim} is not bound"
            )));
        };
        let node = self.all::<Node>().get(node).await?;
        if !admits(&volume, &node)? {
            return Ok(Mount::NotScheduled);
        }
        let verdict = match self.prepare_mount(&volume, &node).await? {
            Ok(attempt) => self.aws().can_mount(&attempt).await?,
            Err(reason) => Err(reason),
        };
        Ok(verdict.map_or_else(Mount::Failed, |()| Mount::Mounted))
    }

    /// The folder that a pod sees of a Bound claim. Whether it may mount is not judged.
    pub async fn folder_of(&self, namespace: &str, claim: &str) -> Result<PathBuf> {
        let volume = self.bound_volume(namespace, claim).await?;
        let handle = volume.and_then(|it| Handle::parse(&it.spec?.csi?.volume_handle));
        let handle =
            handle.with_context(|| format!("the claim {namespace}/{claim} is not bound to EFS"))?;
        self.aws()
            .folder(&handle.file_system_id, handle.access_point_id.as_deref())
            .await
    }

    /// An anonymous TLS mount of a file system's root from a node, to vary and give to `can_mount`.
    pub async fn mount_attempt(&self, file_system_id: &str, node: &Node) -> Result<MountAttempt> {
        let mut addresses = node.status.iter().flat_map(|it| &it.addresses).flatten();
        let address = addresses
            .find(|it| it.type_ == "InternalIP")
            .context("the node has no InternalIP")?;
        Ok(MountAttempt {
            file_system_id: file_system_id.to_owned(),
            access_point_id: None,
            zone: node
                .labels()
                .get(ZONE_LABEL)
                .context("the node has no zone")?
                .clone(),
            address: address.address.clone(),
            security_group_ids: self.security_groups_of(node).await?,
            tls: true,
            role: None,
            write: true,
        })
    }

    /// Makes a host in the VPC that is no node, with the VPC's default security group, and gives
    /// the like attempt from there.
    pub async fn mount_attempt_of_stranger(&self, file_system_id: &str) -> Result<MountAttempt> {
        let subnet = self
            .cluster()
            .subnets
            .first()
            .context("the cluster has no subnet")?;
        let request = json!({"SubnetId": subnet.id});
        let reply = self
            .aws()
            .call("ec2", "CreateNetworkInterface", request)
            .await?;
        let interface = &reply["NetworkInterface"];
        Ok(MountAttempt {
            file_system_id: file_system_id.to_owned(),
            access_point_id: None,
            zone: subnet.zone.clone(),
            address: String::deserialize(&interface["PrivateIpAddress"])?,
            security_group_ids: vec![String::deserialize(&interface["Groups"][0]["GroupId"])?],
            tls: true,
            role: None,
            write: true,
        })
    }

    /// What the kubelet and the driver's node plugin do before the network is involved.
    async fn prepare_mount(
        &self,
        volume: &PersistentVolumeSpec,
        node: &Node,
    ) -> Result<Verdict<MountAttempt>> {
        let refuse = |reason: &str| Ok(Err(reason.to_owned()));
        let csi = volume.csi.as_ref().filter(|it| it.driver == DRIVER_NAME);
        let csi = csi.context("the volume is not the EFS driver's")?;
        let object = self.all::<CSIDriver>().get_opt(DRIVER_NAME).await?;
        if object.is_none_or(|it| it.spec.attach_required != Some(false)) {
            return refuse("timed out waiting for external-attacher of efs.csi.aws.com CSI driver");
        }
        let mut plugins = self.pods(NODE_PODS).await?.into_iter().filter(is_ready);
        let plugin = plugins.find(|pod| {
            pod.spec
                .as_ref()
                .is_some_and(|it| it.node_name == node.metadata.name)
        });
        if plugin.is_none() && !is_fargate(node) {
            return refuse(
                "driver name efs.csi.aws.com not found in the list of registered CSI drivers",
            );
        }
        let is_too_new = is_fargate(node) && csi.volume_handle.starts_with("efs:");
        let Some(handle) = Handle::parse(&csi.volume_handle).filter(|_| !is_too_new) else {
            return refuse(&format!("volume ID '{}' is invalid", csi.volume_handle));
        };
        if volume
            .access_modes
            .iter()
            .flatten()
            .all(|it| it == "ReadOnlyMany")
        {
            return refuse("Volume capability not supported");
        }
        let has_option = |name: &str| {
            volume
                .mount_options
                .iter()
                .flatten()
                .any(|it| it.eq_ignore_ascii_case(name))
        };
        let mut attempt = self.mount_attempt(&handle.file_system_id, node).await?;
        for (key, value) in csi.volume_attributes.iter().flatten() {
            match key.to_lowercase().as_str() {
                "encryptintransit" => {
                    attempt.tls = value != "false" || handle.access_point_id.is_some()
                }
                "mounttargetip"
                | "crossaccount"
                | "storage.kubernetes.io/csiprovisioneridentity" => {}
                _ => return refuse(&format!("Volume context property {key} not supported")),
            }
        }
        if attempt.tls && has_option("notls") {
            return refuse(r#"The "tls" and "notls" options are mutually exclusive"#);
        }
        attempt.access_point_id = handle.access_point_id;
        attempt.write = csi.read_only != Some(true) && !has_option("ro");
        if has_option("iam") {
            attempt.role = match plugin {
                Some(plugin) => self.stand_ins().role_of(&plugin).await?.ok(),
                None => None,
            };
            if attempt.role.is_none() {
                return refuse("AWS Access Key ID and Secret Access Key are not found");
            }
        }
        Ok(Ok(attempt))
    }
}

fn admits(volume: &PersistentVolumeSpec, node: &Node) -> Result<bool> {
    let Some(required) = volume
        .node_affinity
        .as_ref()
        .and_then(|it| it.required.as_ref())
    else {
        return Ok(true);
    };
    let holds = |requirement: &NodeSelectorRequirement| {
        let mut values = requirement.values.iter().flatten();
        let listed = values.any(|value| node.labels().get(&requirement.key) == Some(value));
        match requirement.operator.as_str() {
            "In" => Ok(listed),
            "NotIn" => Ok(!listed),
            other => bail!("the sandbox cannot judge the operator {other}"),
        }
    };
    for term in &required.node_selector_terms {
        let results: Result<Vec<_>> = term.match_expressions.iter().flatten().map(holds).collect();
        if !results?.contains(&false) {
            return Ok(true);
        }
    }
    Ok(false)
}
