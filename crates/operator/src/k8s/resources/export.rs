//! The read that only `export` makes, which needs objects whole.

use std::collections::{BTreeMap, HashMap};

use efs_operator_planner::model::Observed;
use efs_operator_planner::model::facts::Volume;
use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim};
use kube::api::ListParams;

use super::slim;
use crate::k8s::Kube;

type Volumes = Vec<(Volume, PersistentVolume)>;
type ClaimsByVolume = BTreeMap<String, PersistentVolumeClaim>;

impl Kube {
    /// A file system's volumes, and the claims that they are bound to.
    pub async fn whole_volumes_on(&self, id: &str) -> Observed<(Volumes, ClaimsByVolume)> {
        let on_it = |volume: PersistentVolume| {
            let facts = slim::volume(volume.clone());
            (facts.source.target() == Some(id)).then_some((facts, volume))
        };
        let volumes = self.list(&self.all(), ListParams::default(), on_it).await?;
        let volume_by_claim: HashMap<&String, &String> = (volumes.iter())
            .filter_map(|(facts, _)| Some((facts.claim.as_ref()?.uid.as_ref()?, &facts.name)))
            .collect();
        let bound = |claim: PersistentVolumeClaim| {
            let volume = volume_by_claim.get(claim.metadata.uid.as_ref()?)?;
            Some((volume.to_string(), claim))
        };
        let claims = self.list(&self.all(), ListParams::default(), bound).await?;
        Ok((volumes, BTreeMap::from_iter(claims)))
    }
}
