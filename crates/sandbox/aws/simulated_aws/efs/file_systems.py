"""Creating, describing, updating and deleting file systems."""

import time
import uuid

from ..call import Call, serves, without_none
from ..errors import AwsError
from ..models import Json
from ..resources import FileSystem, KmsKey, new_id
from ..world import ACCOUNT, Region
from .common import PAGE, STATE, available_file_system, bad_request, described, find_file_system, transition

BACKUP_TAG = "aws:elasticfilesystem:default-backup"
NO_BACKUP = "AWS Backup is not available in this region."
_AMOUNT = "ProvisionedThroughputInMibps"
_MAX_MIBPS = 3414
_COOL_DOWN = 24 * 3600
_DEFAULT_KEY = "alias/aws/elasticfilesystem"
_EMPTY_SIZE = {"Value": 6144, "ValueInIA": 0, "ValueInStandard": 6144, "ValueInArchive": 0}


def view(file_system: FileSystem) -> Json:
    return described(file_system) | {"NumberOfMountTargets": len(file_system.mount_targets)}


@serves("efs")
def create_file_system(call: Call) -> Json:
    token = call.params["CreationToken"]
    if not token.isascii():
        raise bad_request("The creation token must be ASCII.")
    for other in call.region.file_systems:
        if other.doc["CreationToken"] == token:
            message = f"File system '{other.id}' already exists with creation token '{token}'"
            raise AwsError("FileSystemAlreadyExists", message, FileSystemId=other.id)
    if "KmsKeyId" in call.params and not call.params.get("Encrypted"):
        raise bad_request("Encrypted must be true when KmsKeyId is given.")
    if call.params.get("Backup") and not call.world.settings.has_backup:
        raise bad_request(NO_BACKUP)
    return view(add_file_system(call, call.region, call.params))


def add_file_system(call: Call, region: Region, params: Json) -> FileSystem:
    performance, mode = params.get("PerformanceMode", "generalPurpose"), params.get("ThroughputMode", "bursting")
    _check_throughput(performance, mode, params.get(_AMOUNT))
    zone = _one_zone(region, params.get("AvailabilityZoneName"), performance)
    key_name = params.get("KmsKeyId", _DEFAULT_KEY)
    key = _key(region, key_name)
    tags = call.merged_tags({}, params.get("Tags", []))
    if len(region.file_systems) >= call.quota("file_systems"):
        raise AwsError(
            "FileSystemLimitExceeded", "You have reached the maximum number of file systems for your account."
        )
    chosen = call.world.next_file_system_ids
    key_id = chosen.pop(0) if chosen else new_id("fs")
    arn = region.arn("elasticfilesystem", f"file-system/{key_id}")
    doc = {
        "OwnerId": ACCOUNT,
        "CreationToken": params["CreationToken"],
        "FileSystemId": key_id,
        "FileSystemArn": arn,
        "CreationTime": int(call.world.timeline.now()),
        STATE: "creating",
        "SizeInBytes": _EMPTY_SIZE,
        "PerformanceMode": performance,
        "Encrypted": True,
        "KmsKeyId": key.arn,
        "ThroughputMode": mode,
        _AMOUNT: params.get(_AMOUNT),
        "AvailabilityZoneName": zone.get("ZoneName"),
        "AvailabilityZoneId": zone.get("ZoneId"),
        "FileSystemProtection": {"ReplicationOverwriteProtection": "ENABLED"},
    }
    file_system = FileSystem(key_id, without_none(doc), arn, tags, customer_key=key_name in region.kms_keys)
    if params.get("Backup", bool(zone)) and call.world.settings.has_backup:
        file_system.backup, file_system.tags[BACKUP_TAG] = "ENABLED", "enabled"
    call.world.timeline.after("create_file_system", transition(file_system.doc, "creating", "available"))
    return region.file_systems.add(file_system)


def _check_throughput(performance: str, mode: str, amount: float | None) -> None:
    if performance == "maxIO" and mode == "elastic":
        raise bad_request("Elastic throughput is not supported for file systems with the maxIO performance mode.")
    if (mode == "provisioned") != (amount is not None):
        raise bad_request(f"{_AMOUNT} must be set if, and only if, the throughput mode is provisioned.")
    if amount and amount > _MAX_MIBPS:
        raise AwsError("ThroughputLimitExceeded", f"The provisioned throughput cannot exceed {_MAX_MIBPS} MiB/s.")


def _one_zone(region: Region, name: str | None, performance: str) -> Json:
    if name is None:
        return {}
    zone = region.zones.get(name)
    if not zone or zone["ZoneType"] != "availability-zone" or name.endswith("f"):
        raise AwsError("UnsupportedAvailabilityZone", f"One Zone storage is not available in '{name}'.")
    if performance == "maxIO":
        raise bad_request("One Zone file systems do not support the maxIO performance mode.")
    return zone


def _key(region: Region, name: str) -> KmsKey:
    default = KmsKey(region.arn("kms", f"key/{uuid.uuid5(uuid.NAMESPACE_DNS, region.name)}"))
    is_default = name in (_DEFAULT_KEY, region.arn("kms", _DEFAULT_KEY), default.arn)
    key = default if is_default else region.kms_keys.get(name)
    if not key:
        raise bad_request(f"The KMS key '{name}' does not exist.")
    if not key.symmetric:
        raise bad_request(f"The KMS key '{name}' is not a symmetric key.")
    return key


@serves("efs")
def describe_file_systems(call: Call) -> Json:
    params = call.params
    found = [find_file_system(call)] if "FileSystemId" in params else call.region.file_systems.seen()
    if "CreationToken" in params:
        found = [each for each in found if each.doc["CreationToken"] == params["CreationToken"]]
    page, token = call.page(found, params.get("Marker"), min(params.get("MaxItems", PAGE), PAGE))
    return without_none({"FileSystems": [view(each) for each in page], "NextMarker": token, **call.given("Marker")})


@serves("efs")
def update_file_system(call: Call) -> Json:
    file_system = available_file_system(call)
    doc, timeline = file_system.doc, call.world.timeline
    mode, amount = (doc | call.params)["ThroughputMode"], call.params.get(_AMOUNT)
    _check_throughput(doc["PerformanceMode"], mode, amount)
    if (mode, amount) == (doc["ThroughputMode"], doc.get(_AMOUNT)):
        raise bad_request("The requested throughput mode and provisioned throughput are the same as the current ones.")
    if mode != "elastic" and any("TransitionToArchive" in rule for rule in file_system.lifecycle):
        raise bad_request("The throughput mode must stay elastic while the lifecycle has TransitionToArchive.")
    is_increase = mode == doc["ThroughputMode"] and amount > doc[_AMOUNT]
    if not is_increase and timeline.now() < file_system.throughput_locked_until:
        retry = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(file_system.throughput_locked_until))
        message = "You can change the throughput mode or decrease the provisioned throughput only once in 24 hours."
        raise AwsError("TooManyRequests", f"{message} Try again after {retry}.")
    file_system.throughput_locked_until = timeline.now() + _COOL_DOWN
    doc.pop(_AMOUNT, None)
    doc.update({"ThroughputMode": mode, STATE: "updating"} | call.given(_AMOUNT))
    timeline.after("update_file_system", transition(doc, "updating", "available"))
    return view(file_system)


@serves("efs")
def delete_file_system(call: Call) -> Json:
    file_system = find_file_system(call)
    if file_system.mount_targets:
        raise AwsError("FileSystemInUse", f"File system '{file_system.id}' has mount targets created in it.")
    if file_system.replication:
        raise AwsError("FileSystemInUse", f"File system '{file_system.id}' is in a replication configuration.")
    file_system.doc[STATE] = "deleting"
    call.world.timeline.after("delete_file_system", lambda: remove_file_system(call.region, file_system))
    return {}


def remove_file_system(region: Region, file_system: FileSystem) -> None:
    region.file_systems.remove(file_system)
    for access_point in file_system.access_points.values():
        region.access_points.remove(access_point)
