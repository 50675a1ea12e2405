"""Mount targets, and the network interfaces behind them."""

from ..call import Call, serves, without_none
from ..ec2.interfaces import add_interface, group_ids, release_interface, set_groups
from ..errors import AwsError
from ..models import Json
from ..resources import FileSystem, MountTarget, SecurityGroup, Subnet, new_id
from ..world import ACCOUNT, Region
from .common import (
    STATE,
    available_file_system,
    bad_request,
    delete_slowly,
    find_access_point,
    find_file_system,
    find_mount_target,
)

_MAX_GROUPS = 5
_DEFAULT_PAGE = 10
_INTERFACE_ERRORS = {
    "InsufficientFreeAddressesInSubnet": "NoFreeAddressesInSubnet",
    "InvalidIPAddress.InUse": "IpAddressInUse",
}


@serves("efs")
def create_mount_target(call: Call) -> Json:
    params, world = call.params, call.world
    file_system = available_file_system(call)
    subnet = call.region.subnets.get(params["SubnetId"])
    if not subnet:
        raise AwsError("SubnetNotFound", f"The subnet ID '{params['SubnetId']}' does not exist")
    _check_placement(call, file_system, subnet)
    groups = _groups(call, subnet.doc["VpcId"])
    kind = params.get("IpAddressType", "IPV4_ONLY")
    families = {"IPV4_ONLY": (4,), "IPV6_ONLY": (6,), "DUAL_STACK": (4, 6)}[kind]
    asked = {4: params.get("IpAddress"), 6: params.get("Ipv6Address")}
    if any(address and family not in families for family, address in asked.items()):
        raise bad_request(f"The address given does not suit the IP address type {kind}.")
    key = new_id("fsmt")
    try:
        interface = add_interface(call.region, subnet, groups, {family: asked[family] for family in families})
    except AwsError as error:
        raise AwsError(_INTERFACE_ERRORS.get(error.code, "BadRequest"), error.message) from None
    description = f"EFS mount target for {file_system.id} ({key})"
    interface.doc.update(Description=description, InterfaceType="efs", RequesterManaged=True, Status="in-use")
    doc = {
        "OwnerId": ACCOUNT,
        "MountTargetId": key,
        "FileSystemId": file_system.id,
        "SubnetId": subnet.id,
        STATE: "creating",
        "IpAddress": interface.doc.get("PrivateIpAddress"),
        "Ipv6Address": interface.doc.get("Ipv6Address"),
        "NetworkInterfaceId": interface.id,
        "AvailabilityZoneId": subnet.doc["AvailabilityZoneId"],
        "AvailabilityZoneName": subnet.doc["AvailabilityZone"],
        "VpcId": subnet.doc["VpcId"],
    }
    target = MountTarget(key, without_none(doc), interface=interface, doomed=world.mount_targets_to_fail > 0)
    file_system.mount_targets[key] = call.region.mount_targets.add(target)
    world.timeline.after("create_mount_target", lambda: _finish_creating(target))
    if target.doomed:
        world.mount_targets_to_fail -= 1
    return dict(target.doc)


def _finish_creating(target: MountTarget) -> None:
    if target.doc[STATE] != "creating":
        return
    if target.doomed:
        fail(target)
    else:
        target.doc[STATE] = "available"


def fail(target: MountTarget) -> None:
    target.doc.update({STATE: "error", "StatusMessage": "The mount target has failed. Delete it and create another."})


def _check_placement(call: Call, file_system: FileSystem, subnet: Subnet) -> None:
    zone, vpc_id = subnet.doc["AvailabilityZone"], subnet.doc["VpcId"]
    if call.region.zones[zone]["ZoneType"] != "availability-zone" or "OutpostArn" in subnet.doc:
        raise AwsError("UnsupportedAvailabilityZone", f"Mount targets are not supported where '{subnet.id}' is.")
    if file_system.doc.get("AvailabilityZoneName", zone) != zone:
        raise AwsError("AvailabilityZonesMismatch", "The subnet is not in the file system's Availability Zone.")
    for other in file_system.mount_targets.values():
        if other.doc["VpcId"] != vpc_id:
            raise AwsError("MountTargetConflict", "requested subnet for new mount target is not in the same VPC")
        if other.doc["AvailabilityZoneName"] == zone:
            raise AwsError("MountTargetConflict", "mount target already exists in this AZ")
    if sum(each.doc["VpcId"] == vpc_id for each in call.region.mount_targets) >= call.quota("mount_targets_per_vpc"):
        raise AwsError("NetworkInterfaceLimitExceeded", f"The VPC '{vpc_id}' has the maximum number of mount targets.")


def _groups(call: Call, vpc_id: str) -> list[SecurityGroup]:
    keys = dict.fromkeys(call.params.get("SecurityGroups", []))
    if len(keys) > _MAX_GROUPS:
        raise AwsError("SecurityGroupLimitExceeded", f"A mount target has at most {_MAX_GROUPS} security groups.")
    groups = []
    for key in keys:
        group = call.region.groups.get(key)
        if not group or group.doc["VpcId"] != vpc_id:
            raise AwsError("SecurityGroupNotFound", f"The security group '{key}' does not exist in VPC '{vpc_id}'")
        groups.append(group)
    return groups


@serves("efs")
def describe_mount_targets(call: Call) -> Json:
    params, table = call.params, call.region.mount_targets
    if len(call.given("FileSystemId", "MountTargetId", "AccessPointId")) != 1:
        raise bad_request("Exactly one of FileSystemId, MountTargetId and AccessPointId must be given.")
    if "MountTargetId" in params:
        return {"MountTargets": [find_mount_target(call).doc]}
    if "AccessPointId" in params:
        file_system = call.region.file_systems.items[find_access_point(call).doc["FileSystemId"]]
    else:
        file_system = find_file_system(call)
    found = filter(table.shows, file_system.mount_targets.values())
    page, token = call.page(found, params.get("Marker"), params.get("MaxItems", _DEFAULT_PAGE))
    return without_none({"MountTargets": [each.doc for each in page], "NextMarker": token, **call.given("Marker")})


@serves("efs")
def delete_mount_target(call: Call) -> Json:
    target, timeline = find_mount_target(call), call.world.timeline
    seconds = timeline.duration("delete_mount_target")
    delete_slowly(call, target, seconds, lambda: remove_mount_target(call.region, target))
    lingers = seconds + timeline.duration("release_interface")
    timeline.after_seconds(lingers, lambda: release_interface(call.region, target.interface))
    return {}


def remove_mount_target(region: Region, target: MountTarget) -> None:
    region.mount_targets.remove(target)
    if file_system := region.file_systems.items.get(target.doc["FileSystemId"]):
        file_system.mount_targets.pop(target.id, None)


def _settled_target(call: Call) -> MountTarget:
    target = find_mount_target(call)
    if target.doc[STATE] in ("creating", "deleting", "deleted"):
        raise AwsError("IncorrectMountTargetState", f"Mount target '{target.id}' is {target.doc[STATE]}.")
    return target


@serves("efs")
def describe_mount_target_security_groups(call: Call) -> Json:
    return {"SecurityGroups": group_ids(_settled_target(call).interface)}


@serves("efs")
def modify_mount_target_security_groups(call: Call) -> Json:
    target = _settled_target(call)
    groups = _groups(call, target.doc["VpcId"])
    if not groups:
        raise bad_request("A mount target needs at least one security group.")
    set_groups(target.interface, groups)
    return {}
