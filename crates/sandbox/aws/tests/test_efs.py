import json

from .harness import Simulated, allow, client, control, policy


class FileSystems(Simulated):
    def test_a_repeated_token_is_an_error_that_carries_the_id(self):
        key = self.efs.create_file_system(CreationToken="one")["FileSystemId"]
        reply = self.refuses("FileSystemAlreadyExists", self.efs.create_file_system, CreationToken="one")
        self.assertEqual((reply["FileSystemId"], reply["ResponseMetadata"]["HTTPStatusCode"]), (key, 409))
        self.refuses("IncorrectFileSystemLifeCycleState", self.efs.create_access_point, FileSystemId=key)

    def test_illegal_settings(self):
        control("kms-key", alias="alias/signing", symmetric=False)
        for code, params in [
            ("BadRequest", {"PerformanceMode": "maxIO", "ThroughputMode": "elastic"}),
            ("BadRequest", {"PerformanceMode": "maxIO", "AvailabilityZoneName": "eu-west-1a"}),
            ("BadRequest", {"ThroughputMode": "provisioned"}),
            ("BadRequest", {"Encrypted": True, "KmsKeyId": "alias/unknown"}),
            ("BadRequest", {"Encrypted": True, "KmsKeyId": "alias/signing"}),
            ("UnsupportedAvailabilityZone", {"AvailabilityZoneName": "eu-west-1f"}),
            ("ValidationException", {"CreationToken": "x" * 65}),
            ("ValidationException", {"Tags": [{"Key": "a", "Value": "b,c"}]}),
            ("BadRequest", {"Tags": [{"Key": "aws:a", "Value": "b"}]}),
        ]:
            with self.subTest(params):
                self.refuses(code, self.efs.create_file_system, **params)

    def test_a_policy_misses_the_tags_of_a_new_one(self):
        by_tag = allow("*", Resource="*", Condition={"StringEquals": {"aws:ResourceTag/team": "data"}})
        control("identity", access_key="owner", policies=[policy(by_tag)])
        key = self.efs.create_file_system(Tags=[{"Key": "team", "Value": "data"}])["FileSystemId"]
        describe = client("efs", "owner").describe_file_systems
        self.refuses("AccessDeniedException", describe, FileSystemId=key)
        self.wait()
        describe(FileSystemId=key)

    def test_a_region_may_lack_aws_backup(self):
        control("settings", has_backup=False)
        self.refuses("BadRequest", self.efs.create_file_system, Backup=True)
        key, off = self.file_system(Backup=False), {"Status": "DISABLED"}
        self.refuses("ValidationException", self.efs.describe_backup_policy, FileSystemId=key)
        self.refuses("ValidationException", self.efs.put_backup_policy, FileSystemId=key, BackupPolicy=off)

    def test_a_paused_replication_says_why_and_falls_behind(self):
        key = self.file_system()
        self.efs.create_replication_configuration(SourceFileSystemId=key, Destinations=[{"Region": "eu-north-1"}])

        def an_hour_later():
            self.wait()
            return self.efs.describe_replication_configurations(FileSystemId=key)["Replications"][0]["Destinations"][0]

        self.assertLess(an_hour_later()["LastReplicatedTimestamp"], an_hour_later()["LastReplicatedTimestamp"])
        control("halt-replication", file_system_id=key, message="No key.")
        paused = an_hour_later()
        self.assertEqual((paused["Status"], paused["StatusMessage"]), ("PAUSED", "No key."))
        self.assertEqual(an_hour_later()["LastReplicatedTimestamp"], paused["LastReplicatedTimestamp"])

    def test_an_alias_reads_back_as_its_key(self):
        arn = control("kms-key", alias="alias/storage")["arn"]
        made = self.efs.create_file_system(
            Encrypted=True, KmsKeyId="alias/storage", Tags=[{"Key": "Name", "Value": "é"}]
        )
        self.assertEqual((made["KmsKeyId"], made["Name"]), (arn, "é"))

    def test_throughput_cools_down_for_a_day(self):
        key, update = self.file_system(), self.efs.update_file_system
        for amount in (10, 20):
            update(FileSystemId=key, ThroughputMode="provisioned", ProvisionedThroughputInMibps=amount)
            self.wait()
        self.refuses("TooManyRequests", update, FileSystemId=key, ThroughputMode="elastic")
        self.wait(24)
        self.assertEqual(update(FileSystemId=key, ThroughputMode="elastic")["LifeCycleState"], "updating")

    def test_lifecycle_and_backup(self):
        key, put = self.file_system(ThroughputMode="elastic"), self.efs.put_lifecycle_configuration
        infrequent, archive = {"TransitionToIA": "AFTER_30_DAYS"}, {"TransitionToArchive": "AFTER_90_DAYS"}
        for rules in ([infrequent | archive], [infrequent, {"TransitionToArchive": "AFTER_7_DAYS"}]):
            self.refuses("BadRequest", put, FileSystemId=key, LifecyclePolicies=rules)
        reply = put(FileSystemId=key, LifecyclePolicies=[infrequent, archive])
        self.assertEqual(reply["LifecyclePolicies"], [archive, infrequent])
        self.refuses("PolicyNotFound", self.efs.describe_backup_policy, FileSystemId=key)
        self.efs.put_backup_policy(FileSystemId=key, BackupPolicy={"Status": "ENABLED"})
        for status in ("ENABLING", "ENABLED"):
            self.assertEqual(self.efs.describe_backup_policy(FileSystemId=key)["BackupPolicy"]["Status"], status)
            self.wait()

    def test_policies_are_checked_and_rewritten(self):
        key, put = self.file_system(), self.efs.put_file_system_policy
        trust = json.dumps(policy(allow("sts:AssumeRole", Principal={"Service": "ec2.amazonaws.com"})))
        role = self.iam.create_role(RoleName="app", AssumeRolePolicyDocument=trust)["Role"]["Arn"]
        text = json.dumps(policy(allow(["elasticfilesystem:ClientMount"], Principal={"AWS": [role]})))
        lockout = json.dumps(policy({"Effect": "Deny", "Principal": "*", "Action": "elasticfilesystem:Put*"}))
        for refused in ("{", text, lockout):
            self.refuses("InvalidPolicyException", put, FileSystemId=key, Policy=refused)
        self.wait()
        statement = json.loads(put(FileSystemId=key, Policy=text)["Policy"])["Statement"][0]
        self.assertEqual(statement["Principal"], {"AWS": role})
        self.assertTrue(statement["Resource"].endswith(key) and statement["Sid"])
        put(FileSystemId=key, Policy=lockout, BypassPolicyLockoutSafetyCheck=True)
        self.refuses("AccessDeniedException", put, FileSystemId=key, Policy=text)

    def test_a_replica_outlives_its_replication(self):
        key, other = self.file_system(), client("efs", region="eu-central-1")
        self.efs.create_replication_configuration(SourceFileSystemId=key, Destinations=[{"Region": "eu-central-1"}])
        self.refuses("FileSystemInUse", self.efs.delete_file_system, FileSystemId=key)
        other.delete_replication_configuration(SourceFileSystemId=key)
        self.wait()
        self.refuses("ReplicationNotFound", self.efs.describe_replication_configurations, FileSystemId=key)
        (replica,) = other.describe_file_systems()["FileSystems"]
        self.assertEqual(replica["FileSystemProtection"], {"ReplicationOverwriteProtection": "ENABLED"})

    def test_deleting_between_pages_hides_nothing(self):
        key = self.file_system()
        made, seen = control("access-points", file_system_id=key, count=7)["access_point_ids"], []
        for page in self.efs.get_paginator("describe_access_points").paginate(FileSystemId=key):
            self.assertLessEqual(len(page["AccessPoints"]), 2)
            seen += [each["AccessPointId"] for each in page["AccessPoints"]]
            control("call", service="efs", operation="DeleteAccessPoint", params={"AccessPointId": seen[-1]})
        self.assertCountEqual(seen, made)


class MountTargets(Simulated):
    def test_placement(self):
        key, create = self.file_system(), self.efs.create_mount_target

        def subnet(zone, third, **options):
            return control("subnet", vpc_id=self.cluster["vpc_id"], zone=zone, cidr=f"10.0.{third}.0/24", **options)[
                "id"
            ]

        create(FileSystemId=key, SubnetId=self.subnets[0])
        for code, params in [
            ("MountTargetConflict", {"SubnetId": subnet("eu-west-1a", 10)}),
            ("NoFreeAddressesInSubnet", {"SubnetId": subnet("eu-west-1b", 11, free_addresses=0)}),
            ("UnsupportedAvailabilityZone", {"SubnetId": subnet("eu-west-1-lcl-1a", 12)}),
            ("UnsupportedAvailabilityZone", {"SubnetId": subnet("eu-west-1b", 13, outpost=True)}),
            ("BadRequest", {"SubnetId": self.subnets[1], "IpAddressType": "DUAL_STACK"}),
            ("SubnetNotFound", {"SubnetId": "subnet-00000000"}),
            ("SecurityGroupNotFound", {"SubnetId": self.subnets[1], "SecurityGroups": ["sg-00000000"]}),
        ]:
            with self.subTest(code):
                self.refuses(code, create, FileSystemId=key, **params)

    def test_an_ipv6_only_subnet_needs_its_address_type(self):
        vpc, key = control("cluster", name="six", ip_family="ipv6")["vpc_id"], self.file_system()
        params = {"FileSystemId": key, "SubnetId": control("subnet", vpc_id=vpc, zone="eu-west-1d", ipv6=True)["id"]}
        self.refuses("BadRequest", self.efs.create_mount_target, **params)
        made = self.efs.create_mount_target(IpAddressType="IPV6_ONLY", **params)
        self.assertEqual({"IpAddress", "Ipv6Address"} & set(made), {"Ipv6Address"})

    def test_its_interface_outlasts_it_and_holds_the_group(self):
        key, group = self.file_system(), self.group()
        control("fail-mount-target")
        target = self.efs.create_mount_target(FileSystemId=key, SubnetId=self.subnets[0], SecurityGroups=[group])
        self.wait()
        self.assertEqual(
            self.efs.describe_mount_targets(FileSystemId=key)["MountTargets"][0]["LifeCycleState"], "error"
        )
        self.efs.delete_mount_target(MountTargetId=target["MountTargetId"])
        self.refuses("FileSystemInUse", self.efs.delete_file_system, FileSystemId=key)
        self.wait()
        self.efs.delete_file_system(FileSystemId=key)
        self.refuses("DependencyViolation", self.ec2.delete_security_group, GroupId=group)
        found = self.ec2.describe_network_interfaces(Filters=[{"Name": "group-id", "Values": [group]}])
        self.assertIn(target["MountTargetId"], found["NetworkInterfaces"][0]["Description"])
        self.wait()
        self.ec2.delete_security_group(GroupId=group)
