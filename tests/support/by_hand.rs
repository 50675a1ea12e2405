//! What a person, or another manager, does beside the operator.

use std::fmt::Debug;

use efs_operator_sandbox::aws::Subnet;
use kube::Api;
use kube::api::Patch;
use serde::de::DeserializeOwned;

use super::{
    DRIVER_POLICY, Driver, NewSubnet, Piece, ROLE_ANNOTATION, ServiceAccount, Value, World, json,
    text,
};

pub async fn merge_patch<K: Clone + Debug + DeserializeOwned>(
    api: &Api<K>,
    name: &str,
    patch: Value,
) {
    let patch = Patch::Merge(patch);
    api.patch(name, &Default::default(), &patch).await.unwrap();
}

impl World {
    /// Calls an action such as `efs:TagResource` as an administrator.
    pub async fn by_hand(&self, action: &str, params: Value) -> Value {
        let (service, operation) = action.split_once(':').unwrap();
        self.aws().call(service, operation, params).await.unwrap()
    }

    pub async fn subnet_by_hand(&self, subnet: NewSubnet) -> Subnet {
        let created = self.aws().create_subnet(&self.cluster().vpc_id, &subnet);
        created.await.unwrap()
    }

    /// A security group without rules in the cluster's VPC.
    pub async fn group_by_hand(&self, name: &str) -> String {
        let group = json!({"GroupName": name, "Description": name, "VpcId": self.cluster().vpc_id});
        let created = self.by_hand("ec2:CreateSecurityGroup", group).await;
        text(&created["GroupId"]).to_owned()
    }

    pub async fn tag_by_hand(&self, ec2_id: &str, key: &str, value: &str) {
        let request = json!({"Resources": [ec2_id], "Tags": [{"Key": key, "Value": value}]});
        self.by_hand("ec2:CreateTags", request).await;
    }

    /// A group such as eksctl and Terraform's module make for nodes.
    pub async fn node_group_by_hand(&self, name: &str) -> String {
        let group = self.group_by_hand(name).await;
        let key = format!("kubernetes.io/cluster/{}", self.cluster().name);
        self.tag_by_hand(&group, &key, "owned").await;
        group
    }

    pub async fn admit_by_hand(&self, group: &str, port: u16, cidr: &str) {
        let rule = json!({"IpProtocol": "tcp", "FromPort": port, "ToPort": port, "IpRanges": [{"CidrIp": cidr}]});
        let request = json!({"GroupId": group, "IpPermissions": [rule]});
        self.by_hand("ec2:AuthorizeSecurityGroupIngress", request)
            .await;
    }

    /// The EBS class `gp2`, marked as the default by that annotation.
    pub async fn default_class_by_hand(&self, mark: &str) {
        let class = json!({
            "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass",
            "metadata": {"name": "gp2", "annotations": {mark: "true"}},
            "provisioner": "ebs.csi.aws.com",
        });
        self.apply(&class).await.unwrap();
    }

    /// The role on the usual driver's service account.
    pub async fn annotated_role(&self) -> Option<String> {
        let driver = Driver::default();
        let accounts = self.namespaced::<ServiceAccount>(&driver.namespace);
        let account = accounts.get_opt(&driver.service_account).await.unwrap()?;
        account.metadata.annotations?.remove(ROLE_ANNOTATION)
    }

    pub async fn prefix_list_by_hand(&self, cidr: &str) -> String {
        let list = json!({"PrefixListName": "nodes", "AddressFamily": "IPv4", "MaxEntries": 1, "Entries": [{"Cidr": cidr}]});
        let created = self.by_hand("ec2:CreateManagedPrefixList", list).await;
        text(&created["PrefixList"]["PrefixListId"]).to_owned()
    }

    pub async fn file_system_by_hand(&self, token: &str) -> String {
        let created = self.by_hand("efs:CreateFileSystem", json!({"CreationToken": token}));
        text(&created.await["FileSystemId"]).to_owned()
    }

    pub async fn mount_target_by_hand(
        &self,
        file_system: &str,
        subnet: &Subnet,
        group: &str,
    ) -> String {
        let target =
            json!({"FileSystemId": file_system, "SubnetId": subnet.id, "SecurityGroups": [group]});
        let created = self.by_hand("efs:CreateMountTarget", target).await;
        text(&created["MountTargetId"]).to_owned()
    }

    /// Gives the ARN of a provider for the cluster's issuer.
    pub async fn oidc_provider_by_hand(&self) -> String {
        let provider = json!({"Url": self.cluster().issuer, "ClientIDList": ["sts.amazonaws.com"]});
        let created = self.by_hand("iam:CreateOpenIDConnectProvider", provider);
        text(&created.await["OpenIDConnectProviderArn"]).to_owned()
    }

    /// Gives the ARN of a role without rights.
    pub async fn role_by_hand(&self, name: &str, trust: &str) -> String {
        let role = json!({"RoleName": name, "AssumeRolePolicyDocument": trust});
        text(&self.by_hand("iam:CreateRole", role).await["Role"]["Arn"]).to_owned()
    }

    /// Gives the ARN of a role with the driver's policy.
    pub async fn driver_role_by_hand(&self, name: &str, trust: &str) -> String {
        let arn = self.role_by_hand(name, trust).await;
        let attachment = json!({"RoleName": name, "PolicyArn": DRIVER_POLICY});
        self.by_hand("iam:AttachRolePolicy", attachment).await;
        arn
    }

    /// Gives the ARN of a managed policy to use as a permissions boundary.
    pub async fn boundary_by_hand(&self, document: &str) -> String {
        let boundary = json!({"PolicyName": "boundary", "PolicyDocument": document});
        text(&self.by_hand("iam:CreatePolicy", boundary).await["Policy"]["Arn"]).to_owned()
    }

    /// Installs the usual driver, with its service account naming that role from the start.
    pub async fn driver_by_hand(&self, role: &str) {
        let driver = Driver::default();
        let accounts = self.install_driver_pieces(&driver, &[Piece::ServiceAccounts]);
        accounts.await.unwrap();
        let annotation = json!({"metadata": {"annotations": {ROLE_ANNOTATION: role}}});
        let accounts = self.namespaced::<ServiceAccount>(&driver.namespace);
        merge_patch(&accounts, &driver.service_account, annotation).await;
        self.install_driver(&driver).await.unwrap();
    }
}
