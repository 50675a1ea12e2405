import time
from concurrent.futures import ThreadPoolExecutor

from botocore.exceptions import ConnectionClosedError

from .harness import Simulated, allow, client, control, policy


class Faults(Simulated):
    def test_each_service_throttles_in_its_own_words(self):
        control("fault", effect="throttle", kind="read", count=3)
        self.efs.create_file_system()
        reply = self.refuses("ThrottlingException", self.efs.describe_file_systems)
        self.assertEqual((reply["ResponseMetadata"]["HTTPStatusCode"], reply.get("ErrorCode")), (400, None))
        self.refuses("RequestLimitExceeded", self.ec2.describe_vpcs)
        self.refuses("Throttling", self.iam.list_roles)
        self.iam.list_roles()
        log = control("calls", since=3)["calls"]
        self.assertEqual([(each["sequence"], each["outcome"]) for each in log], [(3, "Throttling"), (4, "ok")])

    def test_the_rate_limit_throttles(self):
        control("settings", rate_limits={"ec2": 0.0001})
        self.ec2.describe_vpcs()
        self.refuses("RequestLimitExceeded", self.ec2.describe_vpcs)

    def test_varied_durations_are_on_record(self):
        control("settings", durations={"create_file_system": 100}, variation=0.2)
        self.efs.create_file_system()
        [seconds] = control("drawn")["create_file_system"]
        self.assertTrue(80 <= seconds <= 120 and seconds != 100, seconds)
        for advance, state in ((seconds - 10, "creating"), (10, "available")):
            control("clock", advance_seconds=advance)
            self.assertEqual(self.efs.describe_file_systems()["FileSystems"][0]["LifeCycleState"], state)

    def test_a_lost_reply_has_still_acted(self):
        control("fault", effect="lose-reply", operation="Create*")
        self.assertRaises(ConnectionClosedError, self.efs.create_file_system)
        self.assertEqual(len(control("snapshot")["file_systems"]), 1)

    def test_a_crash_holds_one_reply_and_shuts_out_only_that_caller(self):
        victim = client("efs", "victim")
        control("fault", effect="crash", kind="write", skip=1)
        victim.create_file_system()
        with ThreadPoolExecutor() as pool:
            held = pool.submit(victim.create_file_system)
            while not (control("faults")["faults"][0]["tripped"] or held.done()):
                time.sleep(0.01)
            try:
                self.assertRaises(ConnectionClosedError, victim.create_file_system)
                self.assertEqual(len(self.efs.describe_file_systems()["FileSystems"]), 2)
                self.assertFalse(held.done())
            finally:
                control("clear-faults")
            self.assertIsInstance(held.exception(), ConnectionClosedError)
        self.assertEqual(len(control("snapshot")["file_systems"]), 2)

    def test_misuse_is_named(self):
        for fragment, command, fields in [
            ("no command", "rest", {}),
            ("nmae", "cluster", {"nmae": "x"}),
            ("count must be", "fault", {"effect": "hang", "count": "1"}),
            ("create_fs", "settings", {"durations": {"create_fs": 1}}),
        ]:
            self.assertRaisesRegex(ValueError, fragment, control, command, **fields)


class Permissions(Simulated):
    def grant(self, *statements):
        control("identity", access_key="operator", policies=[policy(*statements)])

    def test_creating_needs_more_than_its_own_action(self):
        create, tags = client("efs", "operator").create_file_system, [{"Key": "owner", "Value": "us"}]
        needed = [
            allow("elasticfilesystem:CreateFileSystem", Condition={"StringEquals": {"aws:RequestTag/owner": "us"}}),
            allow("elasticfilesystem:TagResource", Condition={"Null": {"elasticfilesystem:CreateAction": "false"}}),
            allow("iam:CreateServiceLinkedRole"),
        ]
        granted = [allow("ec2:DescribeVpcs", Resource="*", Sid="Needless")]
        for statement in needed:
            self.grant(*granted)
            reply = self.refuses("AccessDeniedException", create, Tags=tags)
            self.assertIn(f"not authorized to perform: {statement['Action']}", reply["Error"]["Message"])
            granted.append(statement | {"Resource": "*"})
        self.grant(*granted)
        self.refuses("AccessDeniedException", create)
        key = create(Tags=tags)["FileSystemId"]
        self.refuses("AccessDeniedException", client("efs", "operator").tag_resource, ResourceId=key, Tags=tags)
        unused = control("permissions", access_key="operator")["unused"]
        self.assertEqual(unused, [{"sid": "Needless", "action": "ec2:DescribeVpcs"}])

    def test_request_tags_do_not_reach_the_vpc(self):
        create = client("ec2", "operator").create_security_group
        tags = [{"ResourceType": "security-group", "Tags": [{"Key": "owner", "Value": "us"}]}]
        params = {"GroupName": "nfs", "Description": "NFS", "VpcId": self.cluster["vpc_id"], "TagSpecifications": tags}
        tagged = allow("ec2:Create*", Resource="*", Condition={"StringEquals": {"aws:RequestTag/owner": "us"}})
        self.grant(tagged)
        self.assertIn(":vpc/", self.refuses("UnauthorizedOperation", create, **params)["Error"]["Message"])
        self.grant(tagged, allow("ec2:CreateSecurityGroup", Resource="arn:aws:ec2:*:*:vpc/*"))
        create(**params)

    def test_a_boundary_caps_a_role(self):
        control("identity", access_key="operator", role=self.driver_role())
        describe = client("efs", "operator").describe_file_systems
        describe()
        boundary = "arn:aws:iam::aws:policy/IAMReadOnlyAccess"
        self.iam.put_role_permissions_boundary(RoleName="driver", PermissionsBoundary=boundary)
        self.assertIn("permissions boundary", self.refuses("AccessDeniedException", describe)["Error"]["Message"])
