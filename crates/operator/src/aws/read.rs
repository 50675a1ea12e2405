//! Which call answers each of the planner's questions.

use std::sync::Arc;

use efs_operator_planner::iam::Arn;
use efs_operator_planner::model::facts::Account;
use efs_operator_planner::model::{AwsRead, Fact, Observed};

use super::Aws;

impl Aws {
    pub async fn read(&self, read: &AwsRead) -> Observed<Fact> {
        macro_rules! answers {
            ($($Name:ident: $method:ident($($key:ident),*);)*) => {
                match read {
                    $(AwsRead::$Name { $($key),* } => Fact::$Name(Arc::new(self.$method($($key),*).await?)),)*
                }
            };
        }
        Ok(answers! {
            Account: account();
            Cluster: cluster(name);
            Vpc: vpc(id);
            VpcDns: vpc_dns(vpc_id);
            Subnets: subnets(vpc_id);
            GroupsByAddress: groups_by_address(vpc_id, addresses);
            KarpenterGroups: karpenter_groups(vpc_id, cluster);
            SecurityGroup: security_group(id);
            SecurityGroupNamed: security_group_named(vpc_id, name);
            GroupInterfaces: group_interfaces(group_id);
            FileSystem: file_system(id);
            FileSystemSearch: file_system_search(cluster, storage);
            MountTargets: mount_targets(file_system_id);
            MountTargetGroups: mount_target_groups(mount_target_id);
            Policy: policy(file_system_id);
            Lifecycle: lifecycle(file_system_id);
            Backup: backup(file_system_id);
            Replication: replication(file_system_id);
            AccessPoints: access_points(file_system_id);
            AccessPoint: access_point(id);
            OidcProvider: oidc_provider(arn);
            Role: role(name);
            AttachedPolicies: attached_policies(role);
            InlinePolicies: inline_policies(role);
            Association: association(cluster, namespace, service_account);
            NetworkAcls: network_acls(vpc_id);
            PrefixList: prefix_list(id);
            Evaluations: evaluations(role_arn, actions, resource, context);
        })
    }

    pub async fn account(&self) -> Observed<Account> {
        let operation = "GetCallerIdentity";
        let caller = self
            .sts
            .call(operation, |sts| sts.get_caller_identity().send())
            .await?;
        let partition = caller.arn().and_then(Arn::parse).map(|arn| arn.partition);
        let (id, partition) = caller
            .account()
            .zip(partition)
            .ok_or_else(|| self.sts.unreadable(operation))?;
        Ok(Account {
            id: id.to_owned(),
            partition: partition.to_owned(),
        })
    }
}
