"""A file system's lifecycle rules, backups and policy."""

import json
import uuid

from ..call import Call, serves
from ..errors import AwsError
from ..models import Json
from ..policy import documents
from ..policy.authorize import resource_verdict
from ..policy.conditions import as_list, like
from ..policy.evaluate import Access, statements
from ..resources import FileSystem
from .common import available_file_system, bad_request, find_file_system
from .file_systems import BACKUP_TAG, NO_BACKUP


@serves("efs")
def put_lifecycle_configuration(call: Call) -> Json:
    file_system, rules = available_file_system(call), call.params["LifecyclePolicies"]
    days = {name: int(value.split("_")[1]) for rule in rules for name, value in rule.items()}
    if any(len(rule) != 1 for rule in rules) or len(days) != len(rules):
        raise bad_request("Each LifecyclePolicy must have exactly one transition, and each transition may appear once.")
    if "TransitionToArchive" in days:
        if file_system.doc["ThroughputMode"] != "elastic" or "AvailabilityZoneName" in file_system.doc:
            raise bad_request("TransitionToArchive needs a Regional file system with elastic throughput.")
        if days["TransitionToArchive"] <= days.get("TransitionToIA", 0):
            raise bad_request("TransitionToArchive must be later than TransitionToIA.")
    file_system.lifecycle = rules[::-1]
    return {"LifecyclePolicies": file_system.lifecycle}


@serves("efs")
def describe_lifecycle_configuration(call: Call) -> Json:
    return {"LifecyclePolicies": find_file_system(call).lifecycle}


def _require_backup(call: Call) -> None:
    if not call.world.settings.has_backup:
        raise AwsError("ValidationException", NO_BACKUP)


@serves("efs")
def put_backup_policy(call: Call) -> Json:
    _require_backup(call)
    file_system, wanted = available_file_system(call), call.params["BackupPolicy"]["Status"]
    if wanted not in ("ENABLED", "DISABLED"):
        raise bad_request("The backup policy's status must be ENABLED or DISABLED.")
    passing = wanted.replace("ED", "ING")

    def finish() -> None:
        if file_system.backup == passing:
            file_system.backup, file_system.tags[BACKUP_TAG] = wanted, wanted.lower()

    if file_system.backup != wanted:
        file_system.backup = passing
        call.world.timeline.after("backup_policy", finish)
    return {"BackupPolicy": {"Status": file_system.backup}}


@serves("efs")
def describe_backup_policy(call: Call) -> Json:
    _require_backup(call)
    file_system = find_file_system(call)
    if not file_system.backup:
        raise AwsError("PolicyNotFound", f"File system '{file_system.id}' has no backup policy.")
    return {"BackupPolicy": {"Status": file_system.backup}}


@serves("efs")
def put_file_system_policy(call: Call) -> Json:
    file_system = available_file_system(call)
    try:
        policy = documents.parse(call.params["Policy"], "file system")
        if name := documents.unknown_principal(call.world, policy):
            raise documents.Malformed(f"Policy contains invalid Principal block: {name}")
        _complete(policy, file_system)
    except documents.Malformed as error:
        raise AwsError("InvalidPolicyException", str(error)) from None
    policy = documents.respelled(policy, call.region.partition)
    locks_out = resource_verdict(call, policy, Access(call.action, file_system.arn)).explicit_deny
    if locks_out and not call.params.get("BypassPolicyLockoutSafetyCheck"):
        message = "The policy failed the lockout safety check: it would prevent you from updating it in the future."
        raise AwsError("InvalidPolicyException", message)
    file_system.policy = policy
    return describe_file_system_policy(call)


def _complete(policy: Json, file_system: FileSystem) -> None:
    policy.setdefault("Id", f"efs-policy-{uuid.uuid4()}")
    for statement in statements([policy]):
        statement.setdefault("Sid", f"efs-statement-{uuid.uuid4()}")
        if "NotResource" not in statement:
            for resource in as_list(statement.setdefault("Resource", file_system.arn)):
                if not like(file_system.arn, resource):
                    raise documents.Malformed(f"Policy contains a Resource that is not this file system: {resource}")


@serves("efs")
def describe_file_system_policy(call: Call) -> Json:
    file_system = find_file_system(call)
    if not file_system.policy:
        raise AwsError("PolicyNotFound", f"File system '{file_system.id}' has no policy.")
    return {"FileSystemId": file_system.id, "Policy": json.dumps(file_system.policy, indent=2, separators=(",", " : "))}


@serves("efs")
def delete_file_system_policy(call: Call) -> Json:
    available_file_system(call).policy = None
    return {}
