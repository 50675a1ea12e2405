//! Classes with `provisioner: Operator`, and claims that follow a namespace's labels.

mod crashes;
mod jobs;
mod refusals;
mod removal;

use efs_operator_sandbox::aws::AccessPoint;

use crate::support::*;

const CLASS: &str = "storageClasses: [{name: shared, provisioner: Operator}]";

impl World {
    /// A claim, with `change` merged into it.
    async fn request(&self, namespace: &str, name: &str, class: &str, change: Value) {
        let mut claim = json!({
            "apiVersion": "v1", "kind": "PersistentVolumeClaim",
            "metadata": {"namespace": namespace, "name": name},
            "spec": {
                "accessModes": ["ReadWriteMany"], "storageClassName": class,
                "resources": {"requests": {"storage": "1Gi"}},
            },
        });
        json_patch::merge(&mut claim, &change);
        self.apply(&claim).await.unwrap();
    }

    async fn label_namespace(&self, name: &str, labels: Value) {
        let metadata = json!({"name": name, "labels": labels});
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
        self.apply(&namespace).await.unwrap();
    }

    /// Those that AWS is not deleting, on any file system.
    async fn access_points(&self) -> Vec<AccessPoint> {
        let all = self.snapshot().await.file_systems.into_iter();
        let all = all.flat_map(|it| it.access_points);
        all.filter(|it| !it.life_cycle_state.starts_with("delet"))
            .collect()
    }

    /// Waits for the claim to bind.
    async fn access_point_of(&self, namespace: &str, claim: &str) -> AccessPoint {
        let bound = async || self.bound_volume(namespace, claim).await.unwrap();
        let volume = self
            .until_some(&format!("{namespace}/{claim} to bind"), bound)
            .await;
        let handle = volume.spec.unwrap().csi.unwrap().volume_handle;
        let mut all = self.access_points().await.into_iter();
        all.find(|it| handle.ends_with(&it.access_point_id))
            .unwrap()
    }

    async fn volume_count(&self) -> usize {
        let all = self
            .all::<PersistentVolume>()
            .list_metadata(&Default::default())
            .await;
        all.unwrap().items.len()
    }

    async fn until_left(&self, volumes: usize, access_points: usize) {
        let what = format!("{volumes} volumes and {access_points} access points");
        let holds = async || {
            (self.volume_count().await, self.access_points().await.len())
                == (volumes, access_points)
        };
        self.until(&what, holds).await;
    }

    async fn has_claim(&self, namespace: &str, name: &str) -> bool {
        let claims = self.namespaced::<PersistentVolumeClaim>(namespace);
        claims.get_opt(name).await.unwrap().is_some()
    }
}

fn gid(access_point: &AccessPoint) -> u64 {
    access_point.posix_user.as_ref().unwrap()["Gid"]
        .as_u64()
        .unwrap()
}

fn owned_by(owner: &str) -> Value {
    json!({"metadata": {"annotations": {"efs-operator.io/owner": owner}}})
}
