//! Working storage that was made by hand, in a cluster without the operator or its CRD.

use efs_operator_sandbox::driver::NODE_PODS;

use crate::support::*;

pub struct Site {
    pub world: World,
    pub file_system: String,
    /// That of the mount targets, which admits the cluster's group.
    pub group: String,
    pub provider: String,
    pub role_arn: String,
}

impl Site {
    /// With the class `efs-sc`, and the claim `default/data` bound on it.
    pub async fn build() -> Self {
        let world = World::setup().uninstalled().without_driver().start().await;
        let provider = world.oidc_provider_by_hand().await;
        let role_arn = world
            .driver_role_by_hand("efs-driver", &trust(&provider, "StringLike"))
            .await;
        world.driver_by_hand(&role_arn).await;
        let site = Self {
            provider,
            role_arn,
            ..Self::with_file_system(world).await
        };
        let class = class("efs-sc", &site.file_system, json!({}));
        site.world.apply(&class).await.unwrap();
        site.bind().await
    }

    /// The same, but the object `efs-sc` borrows the file system, and the operator makes the rest.
    pub async fn with_operator() -> Self {
        let mut site = Self::with_file_system(World::standard().await).await;
        let spec = format!("fileSystem: {{id: {}}}", site.file_system);
        site.world.apply_spec("efs-sc", &spec).await;
        site.role_arn = site.world.ready("efs-sc").await.driver_role_arn.unwrap();
        site.provider = site.world.snapshot().await.oidc_providers.remove(0).arn;
        site.bind().await
    }

    pub fn role(&self) -> &str {
        self.role_arn.rsplit('/').next().unwrap()
    }

    async fn bind(self) -> Self {
        self.world.bind_claim("data", "efs-sc").await;
        self.world.assert_claim_works("default", "data").await;
        self
    }

    async fn with_file_system(world: World) -> Self {
        let at_once = json!({"all_durations": 0, "page_size": 5});
        world.aws().settings(at_once).await.unwrap();
        let cluster = world.cluster().clone();

        let file_system = world.file_system_by_hand("by-hand").await;
        let group = world.group_by_hand("efs").await;
        let rule =
            nfs_from(json!({"UserIdGroupPairs": [{"GroupId": cluster.cluster_security_group_id}]}));
        let request = json!({"GroupId": group, "IpPermissions": [rule]});
        world
            .by_hand("ec2:AuthorizeSecurityGroupIngress", request)
            .await;
        for subnet in &cluster.subnets {
            world
                .mount_target_by_hand(&file_system, subnet, &group)
                .await;
        }
        add_distant_node(&world).await;
        Self {
            world,
            file_system,
            group,
            provider: String::new(),
            role_arn: String::new(),
        }
    }
}

/// `node-x` is in another subnet than its zone's mount target, so network ACLs apply to it.
pub async fn add_distant_node(world: &World) {
    let subnet = world
        .subnet_by_hand(NewSubnet::new("a", "10.0.9.0/24"))
        .await;
    world
        .add_node("node-x", &subnet, Compute::Ec2)
        .await
        .unwrap();
    until_driver_runs(world).await;
}

/// Has a node been Ready for so long that its system pods are due.
pub fn aged() -> Value {
    json!({"status": {"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"}]}})
}

/// Waits for two pods of the controller, a pod on each node, and no other.
pub async fn until_driver_runs(world: &World) {
    let nodes = world.nodes().await.unwrap().len();
    let runs = |pod: &Pod| {
        pod.metadata.deletion_timestamp.is_none() && json!(pod.status)["phase"] == "Running"
    };
    for (selector, count) in [(CONTROLLER_PODS, 2), (NODE_PODS, nodes)] {
        let all_run = async || {
            let pods = world.pods(selector).await.unwrap();
            pods.len() == count && pods.iter().all(runs)
        };
        world.until(selector, all_run).await;
    }
}

pub fn nfs_from(mut peer: Value) -> Value {
    json_patch::merge(
        &mut peer,
        &json!({"IpProtocol": "tcp", "FromPort": 2049, "ToPort": 2049}),
    );
    peer
}

/// As AWS's guide has it, with a wildcard that only `StringLike` expands.
pub fn trust(provider: &str, operator: &str) -> String {
    let (_, host) = provider.split_once("oidc-provider/").unwrap();
    policy(json!([{
        "Effect": "Allow",
        "Principal": {"Federated": provider},
        "Action": "sts:AssumeRoleWithWebIdentity",
        "Condition": {operator: {format!("{host}:sub"): "system:serviceaccount:kube-system:efs-csi-*"}},
    }]))
}

/// A working class with some parameters changed; null removes one.
pub fn class(name: &str, file_system: &str, changes: Value) -> Value {
    let mut parameters =
        json!({"provisioningMode": "efs-ap", "fileSystemId": file_system, "directoryPerms": "700"});
    json_patch::merge(&mut parameters, &changes);
    json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": name},
        "provisioner": "efs.csi.aws.com", "parameters": parameters,
    })
}
