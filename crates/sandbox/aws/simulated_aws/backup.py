"""AWS Backup, for EFS: vaults, backups and restores."""

import json
import time
import uuid
from collections.abc import Callable

from . import files
from .call import Call, serves, without_none
from .efs.file_systems import add_file_system
from .errors import AwsError, denied
from .models import Json
from .policy.authorize import policies_of, resource_verdict
from .policy.evaluate import Access, evaluate
from .resources import FileSystem, Resource
from .world import Identity, Region, World

AUTOMATIC_VAULT = "aws/efs/automatic-backup-vault"
_PAGE = 1000
_MAX_ITEMS = 5


def _invalid(message: str) -> AwsError:
    return AwsError("InvalidParameterValueException", message)


def _missing(what: str) -> AwsError:
    return AwsError("ResourceNotFoundException", f"{what} does not exist")


def _vault(call: Call) -> Resource:
    name = call.params["BackupVaultName"]
    if name not in call.region.vaults:
        raise AwsError("AccessDeniedException", "Insufficient privileges to perform this action.", 403)
    return call.region.vaults[name]


def add_vault(region: Region, name: str) -> Resource:
    region.vaults[name] = Resource(name, {}, region.arn("backup", f"backup-vault:{name}"))
    return region.vaults[name]


@serves("backup")
def create_backup_vault(call: Call) -> Json:
    name = call.params["BackupVaultName"]
    if name in call.region.vaults:
        raise AwsError("AlreadyExistsException", "Backup vault with the same name already exists")
    vault = add_vault(call.region, name)
    vault.tags = call.params.get("BackupVaultTags", {})
    return {"BackupVaultName": name, "BackupVaultArn": vault.arn}


def add_recovery_point(world: World, region: Region, vault: str, file_system: FileSystem, status: str) -> Resource:
    key = str(uuid.uuid4())
    arn = region.arn("backup", f"recovery-point:{key}")
    doc = {"RecoveryPointArn": arn, "BackupVaultName": vault, "CreationDate": world.timeline.now(), "Status": status}
    files.copy(files.folder(world, file_system.id), files.folder(world, key))
    return region.recovery_points.add(Resource(key, doc | {"ResourceArn": file_system.arn}, arn))


def _once(call: Call, start: Callable[[], Json]) -> Json:
    """A repeated token gives the first reply, and does nothing."""
    key = call.operation, call.params.get("IdempotencyToken") or str(uuid.uuid4())
    if key not in call.region.backup_replies:
        call.region.backup_replies[key] = start()
    return call.region.backup_replies[key]


def _role_may(call: Call, action: str, resource: str) -> bool:
    """A role that cannot be assumed fails the call. One that lacks a right fails the job."""
    arn = call.params.get("IamRoleArn", "")
    role = call.world.role(arn)
    if (
        not role
        or not evaluate([role.trust], Access("sts:AssumeRole", arn), {"Service": ["backup.amazonaws.com"]}).allowed
    ):
        raise _invalid(f"IAM Role {arn} cannot be assumed by AWS Backup")
    return evaluate(
        policies_of(call.world, Identity("backup", arn)), Access(f"elasticfilesystem:{action}", resource)
    ).allowed


@serves("backup")
def start_backup_job(call: Call) -> Json:
    def start() -> Json:
        world, region, arn = call.world, call.region, call.params["ResourceArn"]
        vault, file_system = _vault(call), region.file_systems.items.get(arn.rpartition("/")[2])
        if not file_system:
            raise _missing(f"The resource {arn}")
        is_allowed = _role_may(call, "Backup", arn)
        is_busy = any(job.doc["ResourceArn"] == arn and job.doc["State"] == "RUNNING" for job in region.backup_jobs)
        key = str(uuid.uuid4())
        doc = {"BackupJobId": key, "CreationDate": world.timeline.now(), "State": "RUNNING", "PercentDone": "0.0"}
        doc |= {"ResourceArn": arn, "BackupVaultName": vault.id}
        region.backup_jobs.add(Resource(key, doc))

        def finish() -> None:
            if is_busy or not is_allowed:
                doc.update(State="FAILED", StatusMessage="Another job is running." if is_busy else "Access denied.")
                return
            point = add_recovery_point(world, region, vault.id, file_system, "COMPLETED")
            point.doc["CreationDate"] = doc["CreationDate"]
            doc.update(State="COMPLETED", PercentDone="100.0", RecoveryPointArn=point.arn)

        world.timeline.after("backup_job", finish)
        return {"BackupJobId": key, "CreationDate": doc["CreationDate"]}

    return _once(call, start)


@serves("backup")
def describe_backup_job(call: Call) -> Json:
    if job := call.region.backup_jobs.get(call.params["BackupJobId"]):
        return job.doc
    raise _missing("The backup job")


@serves("backup")
def list_backup_jobs(call: Call) -> Json:
    wanted = call.params.get("ByResourceArn")
    jobs = (job for job in call.region.backup_jobs if wanted in (None, job.doc["ResourceArn"]))
    page, token = call.page(jobs, call.params.get("NextToken"), _PAGE)
    return without_none({"BackupJobs": [job.doc for job in page], "NextToken": token})


@serves("backup")
def list_recovery_points_by_resource(call: Call) -> Json:
    points = (point for point in call.region.recovery_points if point.doc["ResourceArn"] == call.params["ResourceArn"])
    page, token = call.page(points, call.params.get("NextToken"), _PAGE)
    views = [{name: value for name, value in point.doc.items() if name != "ResourceArn"} for point in page]
    return without_none({"RecoveryPoints": views, "NextToken": token})


@serves("backup")
def start_restore_job(call: Call) -> Json:
    world, region, arn = call.world, call.region, call.params["RecoveryPointArn"]
    point = region.recovery_points.get(arn.rpartition(":")[2])
    if not point:
        raise _missing(f"The recovery point {arn}")
    policy = region.vaults[point.doc["BackupVaultName"]].doc.get("Policy")
    if policy and resource_verdict(call, policy, Access(call.action, arn)).explicit_deny:
        raise denied("backup", call.caller_arn, call.action, arn, "with an explicit deny in a resource-based policy")

    def start() -> Json:
        metadata = {key.lower(): value for key, value in call.params["Metadata"].items()}
        is_allowed, key = _role_may(call, "Restore", point.doc["ResourceArn"]), str(uuid.uuid4())
        doc = {"RestoreJobId": key, "RecoveryPointArn": arn, "CreationDate": world.timeline.now(), "Status": "RUNNING"}
        region.restore_jobs.add(Resource(key, doc))
        is_doomed, world.restores_to_fail = world.restores_to_fail > 0, max(0, world.restores_to_fail - 1)

        def finish() -> None:
            try:
                if is_doomed or not is_allowed:
                    raise _invalid("An internal error has occurred." if is_doomed else "Access denied.")
                doc.update(Status="COMPLETED", CreatedResourceArn=_restore(call, point, metadata).arn)
            except AwsError as error:
                doc.update(Status="FAILED", StatusMessage=error.message)

        world.timeline.after("restore_job", finish)
        return {"RestoreJobId": key}

    return _once(call, start)


def _restore(call: Call, point: Resource, metadata: dict[str, str]) -> FileSystem:
    items = json.loads(metadata.get("itemstorestore", '["/"]'))
    if not 0 < len(items) <= _MAX_ITEMS:
        raise _invalid(f"ItemsToRestore holds 1 to {_MAX_ITEMS} paths.")
    if metadata.get("newfilesystem") == "true":
        target = _new_file_system(call, metadata)
    elif found := call.region.file_systems.items.get(metadata.get("file-system-id", "")):
        target = found
    else:
        raise _missing("The file system")
    now = call.world.timeline.now()
    name = time.strftime("aws-backup-restore_%Y-%m-%dT%H-%M-%S-", time.gmtime(now)) + f"{int(now % 1 * 1e9):09}Z"
    source, recovery = files.folder(call.world, point.id), files.folder(call.world, target.id) / name
    recovery.mkdir()
    for item in (each.lstrip("/") for each in items):
        if (source / item).exists():
            files.copy(source / item, recovery / item)
    return target


def _new_file_system(call: Call, metadata: dict[str, str]) -> FileSystem:
    required = ["encrypted", "performancemode", "creationtoken", *["kmskeyid"] * (metadata.get("encrypted") == "true")]
    if lacking := [key for key in required if key not in metadata]:
        raise _invalid(f"Required key(s) {lacking} missing from provided metadata")
    if any(other.doc["CreationToken"] == metadata["creationtoken"] for other in call.region.file_systems):
        raise _invalid("A file system with that creation token exists already.")
    params = {
        "CreationToken": metadata["creationtoken"],
        "PerformanceMode": metadata["performancemode"],
        "KmsKeyId": metadata.get("kmskeyid"),
        "AvailabilityZoneName": metadata.get("availabilityzonename")
        if metadata.get("singleazfilesystem") == "true"
        else None,
        "Backup": False,
    }
    made = add_file_system(call, call.region, without_none(params))
    made.doc["LifeCycleState"] = "available"
    return made


@serves("backup")
def describe_restore_job(call: Call) -> Json:
    if job := call.region.restore_jobs.get(call.params["RestoreJobId"]):
        return job.doc
    raise _missing("The restore job")
