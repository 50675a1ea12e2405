"""Turns a call into the actions, resources and condition keys that IAM checks, the undeclared ones included."""

from collections.abc import Iterator

from ..call import Call
from ..models import Json
from ..resources import Resource
from ..world import Region
from .evaluate import Access

EFS = "elasticfilesystem"
_KMS_ACTIONS = ("DescribeKey", "CreateGrant", "GenerateDataKeyWithoutPlaintext", "Decrypt")
_INTERFACE_ACTIONS = {
    "DeleteMountTarget": "ec2:DeleteNetworkInterface",
    "ModifyMountTargetSecurityGroups": "ec2:ModifyNetworkInterfaceAttribute",
}


def needs(call: Call) -> Iterator[Access]:
    return {"efs": _efs, "ec2": _ec2, "iam": _iam, "eks": _eks, "sts": _sts, "backup": _backup}[call.service](call)


def _backup(call: Call) -> Iterator[Access]:
    params, vault = call.params, call.params.get("BackupVaultName")
    resource = call.region.arn("backup", f"backup-vault:{vault}") if vault else params.get("RecoveryPointArn", "*")
    yield Access(call.action, resource)
    if "IamRoleArn" in params:
        yield Access("iam:PassRole", params["IamRoleArn"], {"iam:PassedToService": "backup.amazonaws.com"})
    if call.operation == "CreateBackupVault":
        yield Access("backup-storage:MountCapsule", "*")
    if params.get("BackupVaultTags"):
        yield Access("backup:TagResource", resource)


def _request_tags(tags: list[Json] | dict[str, str], removed: list[str] | None = None) -> Json:
    pairs = tags if isinstance(tags, dict) else {tag.get("Key", ""): tag.get("Value") for tag in tags}
    return {"aws:TagKeys": [*pairs, *(removed or [])]} | {f"aws:RequestTag/{key}": pairs[key] for key in pairs}


def _resource_tags(resource: Resource | None, service: str | None = None) -> Json:
    tags = resource.tags if resource and not resource.tags_hidden else {}
    return {f"{prefix}:ResourceTag/{key}": tags[key] for prefix in ("aws", service) if prefix for key in tags}


def _sts(call: Call) -> Iterator[Access]:
    if call.operation not in ("GetCallerIdentity", "AssumeRoleWithWebIdentity"):
        yield Access(call.action, call.params.get("RoleArn", "*"))


def _efs(call: Call) -> Iterator[Access]:
    params, region, operation = call.params, call.region, call.operation
    request = _request_tags(params.get("Tags", []), params.get("TagKeys"))
    tag_on_create = request | {f"{EFS}:CreateAction": operation}
    if operation == "CreateFileSystem":
        yield Access(call.action, "*", request | {f"{EFS}:Encrypted": params.get("Encrypted", False)})
        if params.get("Tags"):
            yield Access(f"{EFS}:TagResource", region.arn(EFS, "file-system/*"), tag_on_create)
        yield from _kms(region, params.get("KmsKeyId"))
        yield _service_linked_role(region)
        return
    target = region.mount_targets.items.get(params.get("MountTargetId", ""))
    if "MountTargetId" in params and not target:
        # With no file system to check it on, the call fails as not found.
        return
    names = ("FileSystemId", "SourceFileSystemId", "AccessPointId", "ResourceId")
    key = target.doc["FileSystemId"] if target else next((params[n] for n in names if n in params), "").split("/")[-1]
    home, file_system = call.world.locate(key) or (region, None)
    is_on_replica = call.world.settings.replication_ends_at_replica and home is not region
    if is_on_replica and file_system and file_system.replication:
        key = file_system.replication["Destinations"][0]["FileSystemId"]
        home, file_system = call.world.locate(key) or (region, None)
    arn = home.arn(EFS, f"{'access-point' if key.startswith('fsap-') else 'file-system'}/{key}") if key else "*"
    tags = _resource_tags(file_system or region.access_points.items.get(key))
    yield Access(call.action, arn, request | tags)
    if operation == "CreateAccessPoint" and params.get("Tags"):
        yield Access(f"{EFS}:TagResource", arn, tag_on_create | tags)
        yield Access(f"{EFS}:TagResource", region.arn(EFS, "access-point/*"), tag_on_create)
    elif operation == "ListTagsForResource":
        yield Access(f"{EFS}:DescribeAccessPoints", arn, tags)
    elif operation == "PutLifecycleConfiguration" and file_system and file_system.customer_key:
        yield from _kms(region, file_system.doc["KmsKeyId"])
    elif operation == "CreateReplicationConfiguration":
        yield Access(f"{EFS}:DescribeReplicationConfigurations", arn, tags)
        yield Access(f"{EFS}:DeleteReplicationConfiguration", arn, tags)
        yield from _replica(call)
    else:
        yield from _mount_target_interface(call, target.interface if target else None)


def _mount_target_interface(call: Call, interface: Resource | None) -> Iterator[Access]:
    region = call.region
    context = {"ec2:Region": region.name}
    if call.operation == "CreateMountTarget":
        yield Access("ec2:DescribeSubnets", "*", context)
        yield Access("ec2:DescribeNetworkInterfaces", "*", context)
        # The new interface is in no VPC yet; its subnet and its groups are.
        yield Access("ec2:CreateNetworkInterface", region.arn("ec2", "network-interface/*"), context)
        groups = [region.groups.get(key) for key in call.params.get("SecurityGroups", [])]
        for resource in filter(None, [region.subnets.get(call.params["SubnetId"]), *groups]):
            yield Access("ec2:CreateNetworkInterface", resource.arn, context | _vpc_key(region, resource))
    elif call.operation == "DescribeMountTargetSecurityGroups":
        yield Access("ec2:DescribeNetworkInterfaceAttribute", "*", context)
    elif interface and call.operation in _INTERFACE_ACTIONS:
        yield Access(_INTERFACE_ACTIONS[call.operation], interface.arn, context | _vpc_key(region, interface))


def _vpc_key(region: Region, resource: Resource) -> Json:
    return {"ec2:Vpc": region.arn("ec2", f"vpc/{resource.doc['VpcId']}")} if "VpcId" in resource.doc else {}


def _replica(call: Call) -> Iterator[Access]:
    yield _service_linked_role(call.region)
    for destination in call.params["Destinations"]:
        name = destination.get("Region") or destination.get("AvailabilityZoneName", "")[:-1] or call.region.name
        if "FileSystemId" not in destination:
            yield Access(f"{EFS}:CreateFileSystem", "*", {"aws:RequestedRegion": name, f"{EFS}:Encrypted": True})
            yield from _kms(call.world.region(name), destination.get("KmsKeyId"))
        if "RoleArn" in destination:
            yield Access("iam:PassRole", destination["RoleArn"], {"iam:PassedToService": f"{EFS}.amazonaws.com"})


def _kms(region: Region, name: str | None) -> Iterator[Access]:
    if name and (key := region.kms_keys.get(name)):
        context = {"kms:ViaService": f"{EFS}.{region.name}.amazonaws.com", "aws:RequestedRegion": region.name}
        for action in _KMS_ACTIONS:
            grant = {"kms:GrantIsForAWSResource": True} if action == "CreateGrant" else {}
            yield Access(f"kms:{action}", key.arn, context | grant)


def _service_linked_role(region: Region) -> Access:
    service = f"{EFS}.amazonaws.com"
    arn = region.arn("iam", f"role/aws-service-role/{service}/AWSServiceRoleForAmazonElasticFileSystem")
    return Access("iam:CreateServiceLinkedRole", arn, {"iam:AWSServiceName": service})


def _ec2(call: Call) -> Iterator[Access]:
    params, region = call.params, call.region
    common = {"ec2:Region": region.name}

    def on(resource: Resource, request: Json) -> Access:
        keys = common | _vpc_key(region, resource) | request | _resource_tags(resource, "ec2")
        return Access(call.action, resource.arn, keys)

    def creating(kind: str) -> Iterator[Access]:
        tags = [tag for each in params.get("TagSpecifications", []) for tag in each.get("Tags", [])]
        arn, request = region.arn("ec2", f"{kind}/*"), common | _request_tags(tags)
        yield Access(call.action, arn, request)
        if tags:
            yield Access("ec2:CreateTags", arn, request | {"ec2:CreateAction": call.operation})

    # EC2 looks a resource up before it authorises, so one that is missing fails as not found.
    if call.operation == "CreateSecurityGroup":
        yield from creating("security-group")
        if vpc := region.vpcs.get(params.get("VpcId", "")):
            yield Access(call.action, vpc.arn, common | _resource_tags(vpc, "ec2"))
    elif call.is_write and "GroupId" in params:
        if group := region.groups.get(params["GroupId"]):
            yield on(group, {})
            if call.operation.startswith("Authorize") and params.get("TagSpecifications"):
                yield from creating("security-group-rule")
    elif call.operation in ("CreateTags", "DeleteTags"):
        for key in params["Resources"]:
            if resource := region.taggable(key):
                yield on(resource, _request_tags(params.get("Tags", [])))
    elif call.is_write and "NetworkInterfaceId" in params:
        if interface := region.interfaces.get(params["NetworkInterfaceId"]):
            yield on(interface, {})
    elif call.operation == "DescribeVpcAttribute":
        yield Access(call.action, region.arn("ec2", f"vpc/{params['VpcId']}"), common)
    elif call.operation == "GetManagedPrefixListEntries":
        yield Access(call.action, region.arn("ec2", f"prefix-list/{params['PrefixListId']}"), common)
    else:
        yield Access(call.action, "*", common)


def _iam(call: Call) -> Iterator[Access]:
    params, world, operation = call.params, call.world, call.operation
    context = _request_tags(params.get("Tags", []), params.get("TagKeys"))
    if "RoleName" in params:
        role = None if operation == "CreateRole" else world.roles.items.get(params["RoleName"].lower())
        # A role that does not exist has no path, so a policy that names one does not cover it.
        arn = role.arn if role else call.region.arn("iam", f"role{params.get('Path', '/')}{params['RoleName']}")
        boundary = params.get("PermissionsBoundary", role and role.boundary)
        context |= {"iam:PermissionsBoundary": boundary, "iam:PolicyARN": params.get("PolicyArn")}
        context |= _resource_tags(role, "iam")
    elif "OpenIDConnectProviderArn" in params:
        arn = params["OpenIDConnectProviderArn"]
        context |= _resource_tags(world.providers.items.get(arn.partition("/")[2]))
    elif operation == "CreateOpenIDConnectProvider":
        arn = call.region.arn("iam", f"oidc-provider/{params['Url'].removeprefix('https://')}")
        # Reported denials name the whole issuer, or only its host.
        yield Access(call.action, "/".join(arn.split("/")[:2]), context)
    elif operation == "CreatePolicy":
        arn = call.region.arn("iam", f"policy{params.get('Path', '/')}{params['PolicyName']}")
    else:
        arn = params.get("PolicyArn") or params.get("PolicySourceArn", "*")
    yield Access(call.action, arn, context)
    if operation.startswith("Create") and params.get("Tags"):
        yield Access(call.action.replace("Create", "Tag"), arn, context)


def _eks(call: Call) -> Iterator[Access]:
    params, region = call.params, call.region
    name = params.get("clusterName", params.get("name"))
    cluster = region.clusters.get(name or "")
    subject = cluster or region.eks_resource(params.get("resourceArn", ""))
    arn = region.arn("eks", f"cluster/{name}") if name else params.get("resourceArn", "*")
    if cluster and "associationId" in params:
        subject = cluster.associations.get(params["associationId"])
        arn = region.arn("eks", f"podidentityassociation/{name}/{params['associationId']}")
    elif cluster and "addonName" in params and call.operation != "CreateAddon":
        subject = cluster.addons.get(params["addonName"])
        arn = subject.arn if subject else region.arn("eks", f"addon/{name}/{params['addonName']}/*")
    context = _request_tags(params.get("tags", {}), params.get("tagKeys")) | _resource_tags(subject)
    yield Access(call.action, arn, context)
    if call.operation.startswith("Create") and params.get("tags"):
        kind = "addon" if call.operation == "CreateAddon" else "podidentityassociation"
        yield Access("eks:TagResource", region.arn("eks", f"{kind}/{name}/*"), _request_tags(params["tags"]))
    owned = params.get("podIdentityAssociations", [])
    if owned:
        yield Access("eks:CreatePodIdentityAssociation", region.arn("eks", f"cluster/{name}"))
    passed = [(each.get("roleArn"), "pods.eks.amazonaws.com") for each in (params, *owned)]
    for role_arn, service in [*passed, (params.get("serviceAccountRoleArn"), "eks.amazonaws.com")]:
        if role_arn:
            yield Access("iam:PassRole", role_arn, {"iam:PassedToService": service})
            yield Access("iam:GetRole", role_arn, _resource_tags(call.world.role(role_arn), "iam"))
