import json
from pathlib import Path

from .harness import Simulated, allow, client, control, policy


class Backups(Simulated):
    def setUp(self):
        super().setUp()
        self.backup, self.key = client("backup"), self.file_system(Backup=True)
        self.arn = self.efs.describe_file_systems(FileSystemId=self.key)["FileSystems"][0]["FileSystemArn"]
        trust = policy(allow("sts:AssumeRole", Principal={"Service": "backup.amazonaws.com"}))
        self.role = self.iam.create_role(RoleName="backup", AssumeRolePolicyDocument=json.dumps(trust))["Role"]["Arn"]
        self.wait()
        self.iam.put_role_policy(
            RoleName="backup", PolicyName="all", PolicyDocument=json.dumps(policy(allow("*", Resource="*")))
        )
        self.root = Path(control("folder", file_system_id=self.key)["path"])
        (self.root / "a/b").mkdir(parents=True)
        (self.root / "a/b/link").symlink_to("nowhere")
        control("automatic-backup", file_system_id=self.key)
        point = self.backup.list_recovery_points_by_resource(ResourceArn=self.arn)["RecoveryPoints"][0]
        self.request = {"RecoveryPointArn": point["RecoveryPointArn"], "IamRoleArn": self.role}

    def restore(self, token, **metadata):
        job = self.backup.start_restore_job(
            **self.request, IdempotencyToken=token, Metadata={"file-system-id": self.key, **metadata}
        )
        self.wait()
        return self.backup.describe_restore_job(RestoreJobId=job["RestoreJobId"])

    def test_an_item_lands_under_a_recovery_directory_once_for_each_token(self):
        self.refuses("AccessDeniedException", self.backup.start_restore_job, **self.request, Metadata={})
        control("allow-automatic-restores")
        for _ in range(2):
            self.assertEqual(self.restore("one", ItemsToRestore='["/a/b"]')["Status"], "COMPLETED")
        [recovery] = self.root.glob("aws-backup-restore_*")
        self.assertTrue((recovery / "a/b/link").is_symlink())

    def test_a_new_file_system_needs_its_key_and_has_a_recovery_directory_too(self):
        control("allow-automatic-restores")
        new = {
            "newFileSystem": "true",
            "Encrypted": "true",
            "PerformanceMode": "generalPurpose",
            "CreationToken": "new",
        }
        self.assertIn("kmskeyid", self.restore("one", **new)["StatusMessage"])
        made = self.restore("two", **new, KmsKeyId="alias/aws/elasticfilesystem")["CreatedResourceArn"]
        [only] = Path(control("folder", file_system_id=made.rpartition("/")[2])["path"]).iterdir()
        self.assertTrue((only / "a/b").is_dir())
