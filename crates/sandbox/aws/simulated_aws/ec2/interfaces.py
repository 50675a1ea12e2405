"""Network interfaces, and the addresses that they take from their subnets."""

import ipaddress

from ..call import Call, serves
from ..errors import AwsError
from ..models import Json
from ..resources import Resource, SecurityGroup, Subnet, new_id
from ..world import ACCOUNT, Region
from .common import creation_tags, describe, find, invalid, ranges, values_at

_FREE = "AvailableIpAddressCount"
_FIRST_HOST = 4
_FILTERS = {
    "network-interface-id": "NetworkInterfaceId",
    "addresses.private-ip-address": "PrivateIpAddresses.PrivateIpAddress",
    "private-ip-address": "PrivateIpAddress",
    "ipv6-addresses.ipv6-address": "Ipv6Addresses.Ipv6Address",
    "group-id": "Groups.GroupId",
    "group-name": "Groups.GroupName",
    "subnet-id": "SubnetId",
    "vpc-id": "VpcId",
    "availability-zone": "AvailabilityZone",
    "description": "Description",
    "interface-type": "InterfaceType",
    "requester-managed": "RequesterManaged",
    "status": "Status",
}


def group_ids(interface: Resource) -> list[str]:
    return [group["GroupId"] for group in interface.doc["Groups"]]


def set_groups(interface: Resource, groups: list[SecurityGroup]) -> None:
    interface.doc["Groups"] = [{"GroupId": group.id, "GroupName": group.doc["GroupName"]} for group in groups]


def _address(subnet: Subnet, family: int, asked: str | None) -> str:
    block = next((each for each in ranges(subnet) if each.version == family), None)
    if not block:
        raise invalid(f"The subnet '{subnet.id}' has no IPv{family} CIDR block.")
    # From the top down, to leave the low addresses to the nodes that tests make up.
    candidates = (str(block[index]) for index in range(block.num_addresses - 2, _FIRST_HOST - 1, -1))
    free = next((each for each in candidates if each not in subnet.used_addresses), None)
    if not free or (family == 4 and subnet.doc[_FREE] <= 0):
        raise AwsError("InsufficientFreeAddressesInSubnet", f"The subnet '{subnet.id}' has no free addresses.")
    try:
        address = ipaddress.ip_address(asked or free)
    except ValueError:
        raise invalid(f"'{asked}' is not an IP address.") from None
    if address not in block or not _FIRST_HOST <= int(address) - int(block[0]) < block.num_addresses - 1:
        raise invalid(f"The address {address} is reserved, or outside the subnet's range.")
    if str(address) in subnet.used_addresses:
        raise AwsError("InvalidIPAddress.InUse", f"The address {address} is in use.")
    return str(address)


def add_interface(
    region: Region, subnet: Subnet, groups: list[SecurityGroup], asked: dict[int, str | None]
) -> Resource:
    """`asked` has an address, or None for any, for each IP version wanted. No groups means the VPC's default."""
    addresses = {family: _address(subnet, family, address) for family, address in asked.items()}
    key = new_id("eni")
    doc: Json = {name: subnet.doc[name] for name in ("SubnetId", "VpcId", "AvailabilityZone")}
    doc.update(NetworkInterfaceId=key, OwnerId=ACCOUNT, Description="", InterfaceType="interface", Status="available")
    doc.update(RequesterManaged=False, PrivateIpAddresses=[], Ipv6Addresses=[])
    if ipv4 := addresses.get(4):
        doc.update(PrivateIpAddress=ipv4, PrivateIpAddresses=[{"PrivateIpAddress": ipv4, "Primary": True}])
        subnet.doc[_FREE] -= 1
    if ipv6 := addresses.get(6):
        doc.update(Ipv6Address=ipv6, Ipv6Addresses=[{"Ipv6Address": ipv6}])
    subnet.used_addresses.update(addresses.values())
    interface = Resource(key, doc, region.arn("ec2", f"network-interface/{key}"))
    default = (doc["VpcId"], "default")
    set_groups(interface, groups or [g for g in region.groups if (g.doc["VpcId"], g.doc["GroupName"]) == default])
    return region.interfaces.add(interface)


def release_interface(region: Region, interface: Resource) -> None:
    if interface.id in region.interfaces.items:
        subnet = region.subnets.items[interface.doc["SubnetId"]]
        subnet.used_addresses -= {interface.doc.get("PrivateIpAddress"), interface.doc.get("Ipv6Address")}
        subnet.doc[_FREE] += "PrivateIpAddress" in interface.doc
        region.interfaces.remove(interface)


def view(interface: Resource) -> Json:
    return {**interface.doc, "TagSet": interface.tag_list()}


def _groups(call: Call, vpc_id: str) -> list[SecurityGroup]:
    groups = [find(call.region.groups, key) for key in call.params.get("Groups", [])]
    if any(group.doc["VpcId"] != vpc_id for group in groups):
        raise AwsError("InvalidGroup.NotFound", "You have specified two resources that belong to different networks.")
    return groups


@serves("ec2")
def create_network_interface(call: Call) -> Json:
    params = call.params
    subnet, tags = find(call.region.subnets, params["SubnetId"]), creation_tags(call, "network-interface")
    ipv4 = values_at(params, "PrivateIpAddress") + values_at(params, "PrivateIpAddresses.PrivateIpAddress")
    ipv6 = values_at(params, "Ipv6Addresses.Ipv6Address")
    if len(ipv4) > 1 or len(ipv6) > 1:
        raise AwsError("NotImplemented", "In the simulation an interface has one address of each IP version.")
    asked = {} if subnet.doc["Ipv6Native"] else {4: next(iter(ipv4), None)}
    if ipv6 or params.get("Ipv6AddressCount") or not asked:
        asked[6] = next(iter(ipv6), None)
    interface = add_interface(call.region, subnet, _groups(call, subnet.doc["VpcId"]), asked)
    interface.doc.update(call.given("Description"))
    interface.tags = tags
    return {"NetworkInterface": view(interface)}


@serves("ec2")
def describe_network_interfaces(call: Call) -> Json:
    interfaces = call.region.interfaces.seen()
    if not (call.params.get("IncludeManagedResources") or call.params.get("NetworkInterfaceIds")):
        interfaces = [each for each in interfaces if not each.doc.get("Operator", {}).get("HiddenByDefault")]
    return describe(call, "NetworkInterfaces", interfaces, "NetworkInterfaceIds", _FILTERS, view=view)


def _own_interface(call: Call) -> Resource:
    interface = find(call.region.interfaces, call.params["NetworkInterfaceId"])
    if interface.doc["RequesterManaged"]:
        raise AwsError("OperationNotPermitted", f"The network interface '{interface.id}' is managed by a service.")
    return interface


@serves("ec2")
def modify_network_interface_attribute(call: Call) -> Json:
    interface = _own_interface(call)
    if groups := _groups(call, interface.doc["VpcId"]):
        set_groups(interface, groups)
    if "Description" in call.params:
        interface.doc["Description"] = call.params["Description"].get("Value", "")
    return {}


@serves("ec2")
def delete_network_interface(call: Call) -> Json:
    release_interface(call.region, _own_interface(call))
    return {}
