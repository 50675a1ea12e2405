"""Commands that build the standard world, and that set what AWS's own API cannot."""

import secrets
import uuid

from ..call import Call, without_none
from ..dispatch import administer
from ..ec2.common import find, network, ranges, values_at
from ..ec2.groups import add_group, is_in_use
from ..ec2.interfaces import release_interface
from ..ec2.subnets import ranges_in_use
from ..efs import file_systems, mount_targets
from ..efs.replication import end_replication, halt
from ..errors import ControlError
from ..front import Front
from ..models import Json
from ..resources import Cluster, KmsKey, Subnet, Vpc, new_id
from ..world import ACCOUNT, DEFAULT_REGION, Identity, Region
from .data import located
from .provisioning import DRIVER_TAGS, access_point_request
from .registry import command

_VPC_CIDR = "10.0.0.0/16"


def _summary(made: Subnet) -> Json:
    ipv6 = next(iter(values_at(made.doc, "Ipv6CidrBlockAssociationSet.Ipv6CidrBlock")), None)
    return {"id": made.id, "zone": made.doc["AvailabilityZone"], "cidr": made.doc.get("CidrBlock"), "ipv6_cidr": ipv6}


def _standard_vpc(front: Front, region: str, ipv6: bool, subnet_prefix: int) -> str:
    request = {"CidrBlock": _VPC_CIDR, "AmazonProvidedIpv6CidrBlock": ipv6}
    key: str = administer(front.world, region, "ec2", "CreateVpc", request)["Vpc"]["VpcId"]
    front.world.region(region).vpcs.items[key].attributes["EnableDnsHostnames"] = True
    for letter, block in zip("abc", network(_VPC_CIDR).subnets(new_prefix=subnet_prefix), strict=False):
        subnet(front, key, region + letter, str(block), ipv6=ipv6, region=region)
    return key


def _cluster_group(front: Front, region: Region, vpc: Vpc, name: str) -> str:
    tags = {"aws:eks:cluster-name": name, f"kubernetes.io/cluster/{name}": "owned"}
    call = Call(front.world, region, Identity("eks"), "ec2", "CreateSecurityGroup", {})
    group_name = f"eks-cluster-sg-{name}-{secrets.randbelow(10**9)}"
    with front.world.timeline.as_administrator(instant=True):
        return add_group(call, vpc, group_name, "EKS created security group", tags, admits_itself=True).id


@command
def cluster(
    front: Front,
    name: str = "demo",
    region: str = DEFAULT_REGION,
    vpc_id: str | None = None,
    ip_family: str = "ipv4",
    issuer: str | None = None,
    subnet_prefix: int = 24,
) -> Json:
    here = front.world.region(region)
    if name in here.clusters:
        raise ControlError(f"the cluster {name} exists already")
    if ip_family not in ("ipv4", "ipv6"):
        raise ControlError("ip_family must be ipv4 or ipv6")
    vpc = find(here.vpcs, vpc_id or _standard_vpc(front, region, ip_family == "ipv6", subnet_prefix))
    subnets = [_summary(each) for each in here.subnets if each.doc["VpcId"] == vpc.id]
    subnet_ids, group_id = [each["id"] for each in subnets], _cluster_group(front, here, vpc, name)
    cluster_id, arn = secrets.token_hex(16).upper(), here.arn("eks", f"cluster/{name}")
    domain = "amazonaws.com.cn" if here.partition == "aws-cn" else "amazonaws.com"
    issuer = issuer or f"https://oidc.eks.{region}.{domain}/id/{cluster_id}"
    services = {"serviceIpv6Cidr": "fd00:ec2::/108"} if ip_family == "ipv6" else {"serviceIpv4Cidr": "172.20.0.0/16"}
    doc = {
        "name": name,
        "arn": arn,
        "createdAt": front.world.timeline.now(),
        "version": "1.34",
        "status": "ACTIVE",
        "endpoint": f"https://{cluster_id}.eks.invalid",
        "roleArn": here.arn("iam", f"role/{name}-cluster"),
        "identity": {"oidc": {"issuer": issuer}},
        "kubernetesNetworkConfig": {"ipFamily": ip_family, **services},
        "resourcesVpcConfig": {
            "vpcId": vpc.id,
            "subnetIds": subnet_ids,
            "securityGroupIds": [],
            "clusterSecurityGroupId": group_id,
            "endpointPublicAccess": True,
            "endpointPrivateAccess": True,
        },
    }
    here.clusters[name] = Cluster(name, doc, arn)
    ids = {"vpc_id": vpc.id, "subnet_ids": subnet_ids, "subnets": subnets, "cluster_security_group_id": group_id}
    return {"name": name, "arn": arn, "region": region, "account_id": ACCOUNT, "issuer": issuer, **ids}


@command
def delete_cluster(front: Front, name: str = "demo", region: str = DEFAULT_REGION) -> Json:
    here = front.world.region(region)
    if name not in here.clusters:
        raise ControlError(f"there is no cluster {name}")
    group = here.groups.items.get(here.clusters.pop(name).doc["resourcesVpcConfig"]["clusterSecurityGroupId"])
    if group and not is_in_use(here, group):
        administer(front.world, region, "ec2", "DeleteSecurityGroup", {"GroupId": group.id})
    return {}


@command
def hide_interface(front: Front, network_interface_id: str, region: str = DEFAULT_REGION) -> Json:
    interface = find(front.world.region(region).interfaces, network_interface_id)
    interface.doc["Operator"] = {"Managed": True, "Principal": "eks.amazonaws.com", "HiddenByDefault": True}
    return {}


def _next_ipv6_range(region: Region, vpc: Vpc) -> str:
    taken = ranges_in_use(region, vpc)
    candidates = (each for block in ranges(vpc) if block.version == 6 for each in block.subnets(new_prefix=64))
    if free := next((each for each in candidates if each not in taken), None):
        return str(free)
    raise ControlError(f"{vpc.id} has no free IPv6 range")


@command
def subnet(
    front: Front,
    vpc_id: str,
    zone: str,
    cidr: str | None = None,
    ipv6: bool = False,
    public: bool = False,
    outpost: bool = False,
    free_addresses: int | None = None,
    tags: dict[str, str] | None = None,
    region: str = DEFAULT_REGION,
) -> Json:
    here = front.world.region(region)
    request = {
        "VpcId": vpc_id,
        "AvailabilityZone": zone,
        "CidrBlock": cidr,
        "Ipv6CidrBlock": _next_ipv6_range(here, find(here.vpcs, vpc_id)) if ipv6 else None,
        "Ipv6Native": ipv6 and not cidr,
        "OutpostArn": here.arn("outposts", f"outpost/{new_id('op')}") if outpost else None,
    }
    reply = administer(front.world, region, "ec2", "CreateSubnet", without_none(request))
    made = here.subnets.items[reply["Subnet"]["SubnetId"]]
    made.tags = tags or {}
    made.doc.update(without_none({"MapPublicIpOnLaunch": public, "AvailableIpAddressCount": free_addresses}))
    return _summary(made)


@command
def free_addresses(front: Front, subnet_id: str, count: int, region: str = DEFAULT_REGION) -> Json:
    find(front.world.region(region).subnets, subnet_id).doc["AvailableIpAddressCount"] = count
    return {}


@command
def next_file_system(front: Front, file_system_id: str) -> Json:
    front.world.next_file_system_ids.append(file_system_id)
    return {}


@command
def fail_mount_target(front: Front, mount_target_id: str | None = None) -> Json:
    if mount_target_id is None:
        front.world.mount_targets_to_fail += 1
        return {}
    for region in front.world.regions.values():
        if target := region.mount_targets.items.get(mount_target_id):
            mount_targets.fail(target)
            return {}
    raise ControlError(f"there is no mount target {mount_target_id}")


@command
def halt_replication(front: Front, file_system_id: str, message: str, status: str = "PAUSED") -> Json:
    _, file_system = front.world.locate(file_system_id) or (None, None)
    if not file_system or not file_system.replication or status not in ("PAUSED", "ERROR"):
        raise ControlError(f"{file_system_id} must have a replication, and status must be PAUSED or ERROR")
    halt(front.world, file_system.replication, status, message)
    return {}


@command
def kms_key(front: Front, alias: str | None = None, symmetric: bool = True, region: str = DEFAULT_REGION) -> Json:
    if alias and not alias.startswith("alias/"):
        raise ControlError("an alias begins with alias/")
    here, key_id = front.world.region(region), str(uuid.uuid4())
    key = KmsKey(here.arn("kms", f"key/{key_id}"), symmetric)
    here.kms_keys.update(dict.fromkeys([key_id, key.arn, *([alias, here.arn("kms", alias)] if alias else [])], key))
    return {"key_id": key_id, "arn": key.arn}


@command
def remove_file_system(front: Front, file_system_id: str) -> Json:
    region, file_system = located(front, file_system_id)
    for target in list(file_system.mount_targets.values()):
        mount_targets.remove_mount_target(region, target)
        release_interface(region, target.interface)
    if file_system.replication:
        end_replication(front.world, file_system.replication)
    file_systems.remove_file_system(region, file_system)
    return {}


@command
def access_points(
    front: Front, file_system_id: str, count: int, first_gid: int = 50000, base_path: str = "/dynamic_provisioning"
) -> Json:
    region, _ = located(front, file_system_id)
    made = []
    for gid in range(first_gid, first_gid + count):
        name = f"pvc-{uuid.uuid4()}"
        path = f"{base_path.rstrip('/')}/{name}"
        request = access_point_request(file_system_id, name, path, (gid, gid), "700", DRIVER_TAGS)
        made.append(administer(front.world, region.name, "efs", "CreateAccessPoint", request)["AccessPointId"])
    return {"access_point_ids": made}
