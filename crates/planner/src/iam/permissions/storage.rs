//! The rights to file systems and their network.

use super::scope::Scope;
use super::statement::{Statement, allow};

const EFS: &str = "elasticfilesystem";

impl Scope<'_> {
    /// A borrowed file system is read like our own, and EC2's lists cannot be narrowed.
    pub(super) fn reads(&self) -> Vec<Statement> {
        let efs = [
            "DescribeAccessPoints",
            "DescribeBackupPolicy",
            "DescribeFileSystemPolicy",
            "DescribeFileSystems",
            "DescribeLifecycleConfiguration",
            "DescribeMountTargetSecurityGroups",
            "DescribeMountTargets",
            "DescribeReplicationConfigurations",
        ];
        let ec2 = [
            "DescribeAvailabilityZones",
            "DescribeNetworkAcls",
            "DescribeNetworkInterfaceAttribute",
            "DescribeNetworkInterfaces",
            "DescribeSecurityGroups",
            "DescribeSubnets",
            "DescribeVpcAttribute",
            "DescribeVpcs",
            "GetManagedPrefixListEntries",
        ];
        vec![
            allow("Read", EFS, &efs, &["*"])
                .and("ec2", &ec2)
                .in_region(self.settings),
        ]
    }

    pub(super) fn file_systems(&self) -> Vec<Statement> {
        let file_systems = self.arn(EFS, "file-system/*");
        let both = [file_systems.as_str(), &self.arn(EFS, "access-point/*")];
        let changes = [
            "CreateMountTarget",
            "CreateReplicationConfiguration",
            "DeleteAccessPoint",
            "DeleteFileSystem",
            "DeleteFileSystemPolicy",
            "DeleteMountTarget",
            "DeleteReplicationConfiguration",
            "ModifyMountTargetSecurityGroups",
            "PutBackupPolicy",
            "PutFileSystemPolicy",
            "PutLifecycleConfiguration",
            "TagResource",
            "UntagResource",
            "UpdateFileSystem",
        ];
        let creations = ["CreateAccessPoint", "CreateFileSystem"];
        let key_uses = [
            "CreateGrant",
            "Decrypt",
            "DescribeKey",
            "GenerateDataKeyWithoutPlaintext",
        ];
        let keys = format!("arn:{}:kms:*:*:key/*", self.account.partition);
        let service = format!("{EFS}.amazonaws.com");
        let linked_role = self.arn("iam", &format!("role/aws-service-role/{service}/*"));
        vec![
            // A replica is created with the caller's rights, in another region and without tags.
            allow("CreateFileSystems", EFS, &["CreateFileSystem"], &["*"]).when(
                "BoolIfExists",
                "elasticfilesystem:Encrypted",
                "true",
            ),
            // On borrowed file systems too.
            self.create_ours(EFS, &["CreateAccessPoint"], &[&file_systems]),
            allow("TagNewStorage", EFS, &["TagResource"], &both)
                .tagging_as_ours(self.settings)
                .when(
                    "StringEquals",
                    "elasticfilesystem:CreateAction",
                    creations.to_vec(),
                ),
            self.change_ours(EFS, &changes, &both),
            allow("UseKeysThroughEfs", "kms", &key_uses, &[&keys]).when(
                "StringLike",
                "kms:ViaService",
                format!("{EFS}.*.amazonaws.com"),
            ),
            allow(
                "CreateEfsServiceRole",
                "iam",
                &["CreateServiceLinkedRole"],
                &[&linked_role],
            )
            .when("StringEquals", "iam:AWSServiceName", service),
        ]
    }

    pub(super) fn network(&self) -> Vec<Statement> {
        let groups = self.arn("ec2", "security-group/*");
        // A shared VPC belongs to another account.
        let vpc = format!(
            "arn:{}:ec2:{}:*:vpc/{}",
            self.account.partition,
            self.settings.region,
            self.settings.vpc_id.as_deref().unwrap_or("*"),
        );
        let changes = [
            "AuthorizeSecurityGroupIngress",
            "CreateTags",
            "DeleteSecurityGroup",
            "RevokeSecurityGroupIngress",
        ];
        let interfaces = [
            "CreateNetworkInterface",
            "DeleteNetworkInterface",
            "ModifyNetworkInterfaceAttribute",
        ];
        // EFS may check these on the caller, and a mount target's interface takes no tags. One that
        // is being created is in no VPC yet, but its subnet and its groups are.
        let mut on_interfaces =
            allow("MountTargetInterfaces", "ec2", &interfaces, &["*"]).in_region(self.settings);
        if self.settings.vpc_id.is_some() {
            on_interfaces = on_interfaces.when("ArnLikeIfExists", "ec2:Vpc", vpc.as_str());
        }
        vec![
            self.create_ours("ec2", &["CreateSecurityGroup"], &[&groups]),
            allow(
                "CreateGroupsInVpc",
                "ec2",
                &["CreateSecurityGroup"],
                &[&vpc],
            ),
            allow("TagNewGroups", "ec2", &["CreateTags"], &[&groups]).when(
                "StringEquals",
                "ec2:CreateAction",
                "CreateSecurityGroup",
            ),
            self.change_ours("ec2", &changes, &[&groups]),
            // Without keys, this call removes every tag.
            allow("UntagOurGroups", "ec2", &["DeleteTags"], &[&groups])
                .on_ours(self.settings)
                .keeping_its_owner()
                .when("Null", "aws:TagKeys", "false"),
            on_interfaces,
        ]
    }
}
