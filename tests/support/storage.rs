//! Judging storage by what a claim and a pod meet, and by what exists in AWS.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering};

use efs_operator_sandbox::aws::{FileSystem, SecurityGroup, Snapshot, Tags};

use super::{
    Mount, PersistentVolume, PersistentVolumeClaim, Pod, ResourceExt, StorageClass, World,
    assert_mentions, json, merge_patch,
};

impl World {
    pub async fn snapshot(&self) -> Snapshot {
        self.aws().snapshot().await.unwrap()
    }

    /// The one file system that is tagged for this object of this cluster.
    pub async fn file_system(&self, name: &str) -> FileSystem {
        self.the_one(name, self.snapshot().await.file_systems, |it| &it.tags)
    }

    /// The one security group that is tagged for this object of this cluster.
    pub async fn security_group(&self, name: &str) -> SecurityGroup {
        self.the_one(name, self.snapshot().await.security_groups, |it| &it.tags)
    }

    fn the_one<T: std::fmt::Debug>(&self, name: &str, mut all: Vec<T>, tags: fn(&T) -> &Tags) -> T {
        let ours = [
            ("efs-operator.io/cluster", self.cluster().name.as_str()),
            ("efs-operator.io/storage", name),
        ];
        all.retain(|it| {
            ours.iter()
                .all(|(key, value)| tags(it).get(*key).is_some_and(|it| it == value))
        });
        assert_eq!(
            all.len(),
            1,
            "exactly one should be tagged for {name}: {all:#?}"
        );
        all.remove(0)
    }

    pub async fn storage_class(&self, name: &str) -> Option<StorageClass> {
        self.all().get_opt(name).await.unwrap()
    }

    /// Makes a claim in `default` on a class, which must bind at the first try, and leaves it.
    pub async fn bind_claim(&self, claim: &str, class: &str) -> PersistentVolume {
        self.create_claim("default", claim, Some(class))
            .await
            .unwrap();
        match self.first_outcome("default", claim).await {
            Ok(Ok(volume)) => volume,
            Ok(Err(reason)) => self.fail(reason).await,
            Err(error) => self.fail(error).await,
        }
    }

    /// What a pod would meet on each node, by the node's name.
    pub async fn mounts(&self, namespace: &str, claim: &str) -> BTreeMap<String, Mount> {
        let mut mounts = BTreeMap::new();
        for node in self
            .nodes()
            .await
            .unwrap()
            .iter()
            .map(ResourceExt::name_any)
        {
            let mount = self.mount(namespace, claim, &node).await.unwrap();
            mounts.insert(node, mount);
        }
        mounts
    }

    /// The nodes on which a claim in `default` mounts.
    pub async fn nodes_that_mount(&self, claim: &str) -> Vec<String> {
        let mut mounts = self.mounts("default", claim).await;
        mounts.retain(|_, mount| *mount == Mount::Mounted);
        mounts.into_keys().collect()
    }

    /// Waits until a claim is bound, and asserts that it mounts on every node to which a pod may go.
    pub async fn assert_claim_works(&self, namespace: &str, claim: &str) {
        let bound = async || self.bound_volume(namespace, claim).await.unwrap();
        self.until_some(&format!("the claim {namespace}/{claim} to bind"), bound)
            .await;
        let mounts = self.mounts(namespace, claim).await;
        let failed = mounts.values().any(|it| matches!(it, Mount::Failed(_)));
        if failed || !mounts.values().any(|it| *it == Mount::Mounted) {
            self.fail(format!(
                "{namespace}/{claim} does not mount everywhere: {mounts:#?}"
            ))
            .await;
        }
    }

    /// Asserts that another host of the VPC cannot connect, and that a node cannot mount the root.
    pub async fn assert_closed(&self, name: &str) {
        let id = self.file_system(name).await.file_system_id;
        let node = self.nodes().await.unwrap().remove(0);
        for (attempt, words) in [
            (
                self.mount_attempt_of_stranger(&id).await,
                "no security group rule",
            ),
            (
                self.mount_attempt(&id, &node).await,
                "access denied by server",
            ),
        ] {
            let refusal = self
                .aws()
                .can_mount(&attempt.unwrap())
                .await
                .unwrap()
                .unwrap_err();
            assert_mentions(&refusal, &[words]);
        }
    }

    /// Waits until the object's group admits just these ranges and groups.
    pub async fn until_admits(&self, name: &str, peers: &[&str]) {
        let mut peers = peers.to_vec();
        peers.sort_unstable();
        let admits = async || self.security_group(name).await.admits() == peers;
        self.until(&format!("{name} to admit just {peers:?}"), admits)
            .await;
    }

    /// Asserts that a new claim on the class binds and mounts, then removes it with its access point.
    pub async fn assert_class_works(&self, class: &str) {
        static CLAIMS: AtomicU32 = AtomicU32::new(0);
        let claim = format!("probe-{}", CLAIMS.fetch_add(1, Ordering::Relaxed));
        let volume = self.bind_claim(&claim, class).await.name_any();
        self.assert_claim_works("default", &claim).await;

        let volumes = self.all::<PersistentVolume>();
        let delete = json!({"spec": {"persistentVolumeReclaimPolicy": "Delete"}});
        merge_patch(&volumes, &volume, delete).await;
        self.delete_claim("default", &claim).await;
        self.until("the probe's volume to go", async || {
            volumes.get_opt(&volume).await.unwrap().is_none()
        })
        .await;
    }

    pub async fn delete_claim(&self, namespace: &str, claim: &str) {
        let claims = self.namespaced::<PersistentVolumeClaim>(namespace);
        claims.delete(claim, &Default::default()).await.unwrap();
    }

    /// Starts a pod that uses a claim, and waits until it runs. Whether it could mount is not judged.
    pub async fn run_pod(&self, namespace: &str, name: &str, claim: &str) {
        let node = self
            .nodes()
            .await
            .unwrap()
            .first()
            .map(ResourceExt::name_any);
        let pod = json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {"namespace": namespace, "name": name},
            "spec": {
                "nodeName": node,
                "containers": [{"name": "app", "image": "app"}],
                "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}],
            },
        });
        self.apply(&pod).await.unwrap();
        let pods = self.namespaced::<Pod>(namespace);
        let running = async || json!(pods.get(name).await.unwrap())["status"]["phase"] == "Running";
        self.until(&format!("the pod {name} to run"), running).await;
    }

    pub async fn delete_pod(&self, namespace: &str, name: &str) {
        let pods = self.namespaced::<Pod>(namespace);
        pods.delete(name, &Default::default()).await.unwrap();
    }
}

impl World {
    /// Follows a borrower's cure: the owner's spec is to list the group of the borrower's nodes.
    pub async fn admit_borrower(&self, owner: &str, borrower: (&World, &str)) {
        let (other, name) = borrower;
        let group = &other.cluster().cluster_security_group_id;
        let cure = [
            &*format!("EfsStorage {owner} of the cluster {}", self.cluster().name),
            &format!("securityGroupIds: [{group}]"),
        ];
        other
            .assert_reports(name, "Stalled", "NodesNotAdmitted", &cure)
            .await;
        let patch = super::json!({"spec": {"network": {"allow": {"securityGroupIds": [group]}}}});
        super::merge_patch(&self.efs_storages(), owner, patch).await;
        self.ready(owner).await;
    }
}
