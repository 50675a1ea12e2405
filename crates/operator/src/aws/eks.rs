//! The cluster and its Pod Identity associations.

use aws_sdk_eks::types as sdk;
use efs_operator_planner::model::facts::{Association, EksCluster, Tags};
use efs_operator_planner::model::{Fault, Observed};

use super::write::{Proven, proven};
use super::{Aws, tags};

pub(super) const NO_RESOURCE: &[&str] = &["ResourceNotFoundException"];
const PAGE: i32 = 100;

impl Aws {
    pub async fn cluster(&self, name: &str) -> Observed<Option<EksCluster>> {
        let operation = "DescribeCluster";
        let reply = self.eks.find(operation, NO_RESOURCE, |eks| {
            eks.describe_cluster().name(name).send()
        });
        (reply.await?)
            .map(|reply| {
                reply
                    .cluster
                    .and_then(cluster)
                    .ok_or_else(|| self.eks.unreadable(operation))
            })
            .transpose()
    }

    pub(super) async fn association(
        &self,
        cluster: &str,
        namespace: &str,
        service_account: &str,
    ) -> Observed<Option<Association>> {
        let listed = self.eks.list(
            "ListPodIdentityAssociations",
            NO_RESOURCE,
            |eks, token| {
                eks.list_pod_identity_associations()
                    .cluster_name(cluster)
                    .namespace(namespace)
                    .service_account(service_account)
                    .max_results(PAGE)
                    .set_next_token(token)
                    .send()
            },
            |page| (page.associations.unwrap_or_default(), page.next_token),
        );
        let Some(id) = listed
            .await?
            .into_iter()
            .find_map(|summary| summary.association_id)
        else {
            return Ok(None);
        };
        let reply = self
            .eks
            .find("DescribePodIdentityAssociation", NO_RESOURCE, |eks| {
                eks.describe_pod_identity_association()
                    .cluster_name(cluster)
                    .association_id(&id)
                    .send()
            });
        Ok(reply
            .await?
            .and_then(|reply| reply.association)
            .map(association))
    }

    pub(super) async fn create_association(
        &self,
        cluster: &str,
        namespace: &str,
        service_account: &str,
        role_arn: &str,
        tags: &Tags,
    ) -> Result<Proven, Fault> {
        let reply = self.eks.call("CreatePodIdentityAssociation", |eks| {
            eks.create_pod_identity_association()
                .cluster_name(cluster)
                .namespace(namespace)
                .service_account(service_account)
                .role_arn(role_arn)
                .set_tags(tags::for_eks(tags))
                .send()
        });
        let created = reply.await?.association.map(association);
        Ok(Vec::from_iter(created.map(|created| {
            proven!(
                Association {
                    cluster: cluster,
                    namespace: namespace,
                    service_account: service_account
                } = Some(created)
            )
        })))
    }

    pub(super) async fn delete_association(&self, cluster: &str, id: &str) -> Result<(), Fault> {
        let reply = self
            .eks
            .remove("DeletePodIdentityAssociation", NO_RESOURCE, |eks| {
                eks.delete_pod_identity_association()
                    .cluster_name(cluster)
                    .association_id(id)
                    .send()
            });
        reply.await
    }
}

fn cluster(described: sdk::Cluster) -> Option<EksCluster> {
    let network = described.resources_vpc_config?;
    let family = described
        .kubernetes_network_config
        .and_then(|config| config.ip_family);
    Some(EksCluster {
        vpc_id: network.vpc_id?,
        security_group_id: network.cluster_security_group_id,
        oidc_issuer: described
            .identity
            .and_then(|identity| identity.oidc?.issuer),
        ipv6: family == Some(sdk::IpFamily::Ipv6),
    })
}

fn association(described: sdk::PodIdentityAssociation) -> Association {
    Association {
        id: described.association_id.unwrap_or_default(),
        arn: described.association_arn.unwrap_or_default(),
        role_arn: described.role_arn.unwrap_or_default(),
        tags: described.tags.into_iter().flatten().collect(),
    }
}
