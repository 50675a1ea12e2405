"""Replication, and the protection against being overwritten by it."""

import uuid

from ..call import Call, serves, without_none
from ..errors import AwsError
from ..files import replicate
from ..models import Json, partitions
from ..resources import FileSystem
from ..world import ACCOUNT, Region, World
from .common import PAGE, available_file_system, bad_request, bare_id, find_file_system, transition
from .file_systems import add_file_system

_PROTECTION = "ReplicationOverwriteProtection"


def _protection(file_system: FileSystem) -> Json:
    return dict(file_system.doc["FileSystemProtection"])


def _protect(file_system: FileSystem, status: str) -> None:
    file_system.doc["FileSystemProtection"] = {_PROTECTION: status}


@serves("efs")
def update_file_system_protection(call: Call) -> Json:
    file_system, wanted = available_file_system(call), call.params.get(_PROTECTION)
    if _protection(file_system)[_PROTECTION] == "REPLICATING":
        raise AwsError("ReplicationAlreadyExists", f"File system '{file_system.id}' is a replication destination.")
    if wanted not in ("ENABLED", "DISABLED"):
        raise bad_request(f"{_PROTECTION} must be ENABLED or DISABLED.")
    _protect(file_system, wanted)
    return _protection(file_system)


@serves("efs")
def create_replication_configuration(call: Call) -> Json:
    source = available_file_system(call, "SourceFileSystemId")
    if len(call.params["Destinations"]) != 1:
        raise AwsError("ValidationException", "A replication configuration has exactly one destination.")
    if source.replication:
        raise bad_request(f"File system '{source.id}' is already in a replication configuration.")
    wanted = call.params["Destinations"][0]
    name = wanted.get("Region") or wanted.get("AvailabilityZoneName", "")[:-1]
    if partitions().get(name) != call.region.partition:
        raise AwsError("ValidationException", f"The destination region '{name}' is not valid.")
    replica = _replica(call, call.world.region(name), source, wanted)
    _protect(replica, "REPLICATING")
    destination = {"Status": "ENABLING", "FileSystemId": replica.id, "Region": name, "OwnerId": ACCOUNT}
    call.world.timeline.after("create_replication", transition(destination, "ENABLING", "ENABLED", "Status"))
    configuration = {
        "SourceFileSystemId": source.id,
        "SourceFileSystemRegion": call.region.name,
        "SourceFileSystemArn": source.arn,
        "OriginalSourceFileSystemArn": source.arn,
        "SourceFileSystemOwnerId": ACCOUNT,
        "CreationTime": int(call.world.timeline.now()),
        "Destinations": [destination],
    }
    source.replication = replica.replication = configuration
    return configuration


def _replica(call: Call, region: Region, source: FileSystem, wanted: Json) -> FileSystem:
    if "FileSystemId" not in wanted:
        performance = "generalPurpose" if "AvailabilityZoneName" in wanted else source.doc["PerformanceMode"]
        fixed = {"CreationToken": str(uuid.uuid4()), "Backup": True, "PerformanceMode": performance}
        return add_file_system(call, region, wanted | fixed)
    replica = region.file_systems.items.get(bare_id(wanted["FileSystemId"]))
    if not replica:
        raise AwsError("FileSystemNotFound", f"File system '{wanted['FileSystemId']}' does not exist.")
    if replica is source or replica.replication or _protection(replica)[_PROTECTION] != "DISABLED":
        raise bad_request("The destination must be another file system, unreplicated, with its protection DISABLED.")
    return replica


def _configuration(file_system: FileSystem) -> Json:
    if not file_system.replication:
        raise AwsError("ReplicationNotFound", f"File system '{file_system.id}' has no replication configuration.")
    return file_system.replication


def _view(world: World, configuration: Json) -> Json:
    """While it is enabled, a replication has always just caught up."""
    destination = configuration["Destinations"][0]
    if destination["Status"] == "ENABLED":
        destination = destination | {"LastReplicatedTimestamp": int(world.timeline.now())}
    return configuration | {"Destinations": [destination]}


def halt(world: World, configuration: Json, status: str, message: str) -> None:
    last = _view(world, configuration)["Destinations"][0]
    configuration["Destinations"][0].update(last, Status=status, StatusMessage=message)


@serves("efs")
def describe_replication_configurations(call: Call) -> Json:
    if "FileSystemId" in call.params:
        return {"Replications": [_view(call.world, _configuration(find_file_system(call)))]}
    found = {each.replication["SourceFileSystemId"]: each for each in call.region.file_systems if each.replication}
    page, token = call.page(found.values(), call.params.get("NextToken"), call.params.get("MaxResults", PAGE))
    views = [_view(call.world, _configuration(each)) for each in page]
    return without_none({"Replications": views, "NextToken": token})


@serves("efs")
def delete_replication_configuration(call: Call) -> Json:
    """Either side's region may ask, unless the settings follow AWS's older guide."""
    key = bare_id(call.params["SourceFileSystemId"])
    local = (each for each in call.region.file_systems if (each.replication or {}).get("SourceFileSystemId") == key)
    configuration = _configuration(next(local, None) or find_file_system(call, "SourceFileSystemId"))
    destination = configuration["Destinations"][0]
    if configuration["SourceFileSystemId"] != key:
        raise bad_request(f"File system '{key}' is the destination of its replication, not the source.")
    if call.world.settings.replication_ends_at_replica and call.region.name != destination["Region"]:
        raise bad_request("The replication configuration must be deleted from the destination's region.")
    same_region = destination["Region"] == configuration["SourceFileSystemRegion"]
    if same_region and call.params.get("DeletionMode") == "LOCAL_CONFIGURATION_ONLY":
        raise bad_request("LOCAL_CONFIGURATION_ONLY is not valid within one account and region.")
    destination["Status"] = "DELETING"
    call.world.timeline.after("delete_replication", lambda: end_replication(call.world, configuration))
    return {}


def end_replication(world: World, configuration: Json) -> None:
    replica_id = configuration["Destinations"][0]["FileSystemId"]
    replicate(world, configuration["SourceFileSystemId"], replica_id)
    for key in (configuration["SourceFileSystemId"], replica_id):
        _, file_system = world.locate(key) or (None, None)
        if file_system and file_system.replication is configuration:
            file_system.replication = None
            if key == replica_id:
                _protect(file_system, "ENABLED")
