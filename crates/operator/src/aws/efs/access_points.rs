//! Access points.

use aws_sdk_efs::operation::create_access_point::CreateAccessPointError;
use aws_sdk_efs::operation::create_access_point::builders::CreateAccessPointFluentBuilder;
use aws_sdk_efs::types as sdk;
use efs_operator_planner::model::facts::{
    AccessPoint, AccessPointDetails, Directory, Provisioned, State, Tags,
};
use efs_operator_planner::model::names::{
    CLUSTER_TAG, DRIVER_TAG, STORAGE_TAG, is_claim_token, is_id,
};
use efs_operator_planner::model::{Fault, Observed};

use super::file_systems::{NO_FILE_SYSTEM, state};
use crate::aws::write::{Proven, proven};
use crate::aws::{Aws, tags};

const NO_ACCESS_POINT: &str = "AccessPointNotFound";
const PAGE: i32 = 1000;

impl Aws {
    pub async fn access_points(&self, file_system_id: &str) -> Observed<Vec<AccessPoint>> {
        let listed = self.efs.list(
            "DescribeAccessPoints",
            &[NO_FILE_SYSTEM],
            |efs, token| {
                efs.describe_access_points()
                    .file_system_id(file_system_id)
                    .max_results(PAGE)
                    .set_next_token(token)
                    .send()
            },
            |page| {
                let described = page.access_points.into_iter().flatten();
                (described.map(access_point).collect(), page.next_token)
            },
        );
        let mut access_points = listed.await?;
        access_points.sort_by(|a, b| a.id.cmp(&b.id));
        access_points.dedup_by(|a, b| a.id == b.id);
        Ok(access_points)
    }

    pub async fn access_point(&self, id: &str) -> Observed<Option<AccessPoint>> {
        let reply = self
            .efs
            .find("DescribeAccessPoints", &[NO_ACCESS_POINT], |efs| {
                efs.describe_access_points().access_point_id(id).send()
            });
        let found = reply.await?.and_then(|reply| reply.access_points?.pop());
        Ok(found.map(access_point))
    }

    pub async fn create_access_point(
        &self,
        file_system_id: &str,
        token: &str,
        directory: &Directory,
        tags: &Tags,
    ) -> Result<(), Fault> {
        let reply = self.efs.call("CreateAccessPoint", |efs| {
            creation(efs, file_system_id, token, directory, tags).send()
        });
        reply.await.map(drop)
    }

    /// EFS answers a repeated token with an error that names the access point.
    pub async fn provision_access_point(
        &self,
        file_system_id: &str,
        token: &str,
        directory: &Directory,
        tags: &Tags,
    ) -> Result<Proven, Fault> {
        let reply = self.efs.call("CreateAccessPoint", |efs| {
            let request = creation(efs, file_system_id, token, directory, tags).send();
            async move {
                let error = match request.await {
                    Ok(created) => return Ok(created.access_point_id),
                    Err(error) => error,
                };
                match error.as_service_error() {
                    Some(CreateAccessPointError::AccessPointAlreadyExists(found)) => {
                        Ok(Some(found.access_point_id.clone()))
                    }
                    _ => Err(error),
                }
            }
        });
        let id = reply.await?.filter(|id| is_id("fsap-", id));
        let id = id.ok_or_else(|| self.efs.unreadable("CreateAccessPoint"))?;
        // Whatever its state, it is looked at before a volume names it.
        let found = AccessPoint {
            id: id.clone(),
            state: State::Creating,
            ..AccessPoint::default()
        };
        Ok(vec![proven!(AccessPoint { id: id } = Some(found))])
    }

    pub async fn delete_access_point(&self, id: &str) -> Result<(), Fault> {
        let reply = self
            .efs
            .remove("DeleteAccessPoint", &[NO_ACCESS_POINT], |efs| {
                efs.delete_access_point().access_point_id(id).send()
            });
        reply.await
    }
}

fn creation(
    efs: &aws_sdk_efs::Client,
    file_system_id: &str,
    token: &str,
    directory: &Directory,
    tags: &Tags,
) -> CreateAccessPointFluentBuilder {
    let secondary_gids = Vec::from_iter(directory.secondary_gids.iter().map(|&gid| gid.into()));
    let user = sdk::PosixUser::builder()
        .uid(directory.uid.into())
        .gid(directory.gid.into())
        .set_secondary_gids(Some(secondary_gids).filter(|gids| !gids.is_empty()));
    let creation = sdk::CreationInfo::builder()
        .owner_uid(directory.uid.into())
        .owner_gid(directory.gid.into())
        .permissions(&directory.permissions);
    let root = sdk::RootDirectory::builder()
        .path(&directory.path)
        .set_creation_info(creation.build().ok());
    efs.create_access_point()
        .file_system_id(file_system_id)
        .client_token(token)
        .set_posix_user(user.build().ok())
        .root_directory(root.build())
        .set_tags(tags::for_efs(tags))
}

fn access_point(mut described: sdk::AccessPointDescription) -> AccessPoint {
    let mut tags = tags::from_efs(described.tags.take().unwrap_or_default());
    let client_token = described.client_token.take().unwrap_or_default();
    let is_drivers = tags.contains_key(DRIVER_TAG) && !tags.contains_key(CLUSTER_TAG);
    let provisioned = is_claim_token(&client_token).then(|| Provisioned {
        client_token: client_token.clone(),
        cluster: tags.remove(CLUSTER_TAG).unwrap_or_default(),
        storage: tags.remove(STORAGE_TAG).unwrap_or_default(),
    });
    let details = (!is_drivers && provisioned.is_none()).then(|| AccessPointDetails {
        directory: directory(&described),
        arn: described.access_point_arn.take().unwrap_or_default(),
        client_token,
        tags,
    });
    let (user, root) = (described.posix_user(), described.root_directory());
    AccessPoint {
        uid: user.and_then(|user| user.uid.try_into().ok()),
        gid: user.and_then(|user| user.gid.try_into().ok()),
        path: root.and_then(|root| root.path()).unwrap_or("/").into(),
        permissions: root.and_then(|root| Some(root.creation_info()?.permissions().into())),
        id: described.access_point_id.unwrap_or_default(),
        state: described
            .life_cycle_state
            .as_ref()
            .map(state)
            .unwrap_or_default(),
        details: details.map(Box::new),
        provisioned: provisioned.map(Box::new),
    }
}

fn directory(described: &sdk::AccessPointDescription) -> Option<Directory> {
    let (user, root) = described.posix_user().zip(described.root_directory())?;
    let creation = root.creation_info()?;
    if (creation.owner_uid, creation.owner_gid) != (user.uid, user.gid) {
        return None;
    }
    let id = |id: &i64| u32::try_from(*id).ok();
    Some(Directory {
        path: root.path().unwrap_or("/").to_owned(),
        uid: id(&user.uid)?,
        gid: id(&user.gid)?,
        secondary_gids: user
            .secondary_gids()
            .iter()
            .map(id)
            .collect::<Option<_>>()?,
        permissions: creation.permissions.clone(),
    })
}
