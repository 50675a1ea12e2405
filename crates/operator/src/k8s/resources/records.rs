//! `EfsDirectory` objects.

use efs_operator_crd::{DirectorySpec, DirectoryState, DirectoryStatus, EfsDirectory};
use efs_operator_planner::model::facts::Record;
use efs_operator_planner::model::{Fault, Observed};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::{DeleteParams, ListParams, ObjectMeta};

use super::quantity;
use crate::k8s::{Kube, is_not_found};

pub fn record(directory: EfsDirectory) -> Record {
    Record {
        released: directory.released_at().is_some(),
        storage: directory.spec.storage.into(),
        file_system_id: directory.spec.file_system_id.into(),
        class: directory.spec.storage_class.into(),
        namespace: directory.spec.claim.namespace.into(),
        claim: directory.spec.claim.name.into(),
    }
}

pub fn new(name: &str, spec: DirectorySpec, released: bool) -> EfsDirectory {
    EfsDirectory {
        metadata: ObjectMeta {
            name: Some(name.to_owned()),
            ..Default::default()
        },
        spec: DirectorySpec {
            capacity: quantity::of_bytes(bytes(&spec)),
            ..spec
        },
        status: if released {
            released_now()
        } else {
            DirectoryStatus::default()
        },
    }
}

pub fn released_now() -> DirectoryStatus {
    DirectoryStatus {
        state: DirectoryState::Released,
        released_at: Some(Time(Timestamp::now())),
    }
}

pub fn bytes(spec: &DirectorySpec) -> u64 {
    quantity::bytes(&Quantity(spec.capacity.clone()))
}

impl Kube {
    /// Empty if the CRD is not installed.
    pub async fn records(&self) -> Observed<Vec<EfsDirectory>> {
        let keep = |mut it: EfsDirectory| {
            it.metadata.managed_fields = None;
            Some(it)
        };
        match self.list(&self.all(), ListParams::default(), keep).await {
            Err(fault) if is_not_found(&fault) => Ok(Vec::new()),
            listed => listed,
        }
    }

    pub async fn any_record(&self, file_system_id: &str) -> Observed<bool> {
        let (api, params) = (self.all::<EfsDirectory>(), on(file_system_id).limit(1));
        match self
            .request("list efsdirectories", api.list_metadata(&params))
            .await
        {
            Err(fault) if is_not_found(&fault) => Ok(false),
            page => Ok(!page?.items.is_empty()),
        }
    }

    /// If thousands outlast the request's time-out, the next try carries on.
    pub async fn delete_records(&self, file_system_id: &str) -> Result<(), Fault> {
        let api = self.raw(&self.all::<EfsDirectory>());
        let (how, which) = (DeleteParams::default(), on(file_system_id));
        let request = api.delete_collection(&how, &which);
        self.request("deletecollection efsdirectories", request)
            .await
            .map(drop)
    }
}

fn on(file_system_id: &str) -> ListParams {
    ListParams::default().fields(&format!("spec.fileSystemId={file_system_id}"))
}
