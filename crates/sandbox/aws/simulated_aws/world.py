"""Everything that exists in the one simulated account."""

from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from .models import Json, partitions
from .resources import (
    Cluster,
    FileSystem,
    KmsKey,
    ManagedPolicy,
    MountTarget,
    PrefixList,
    Resource,
    Role,
    SecurityGroup,
    Subnet,
    Table,
    Vpc,
)
from .settings import Settings
from .timeline import Timeline

ACCOUNT = "123456789012"
DEFAULT_REGION = "eu-west-1"


class Region:
    def __init__(self, name: str, timeline: Timeline) -> None:
        self.name = name
        self.partition = partitions().get(name, "aws")
        self.zones = {zone["ZoneName"]: zone for zone in _zones(name)}
        self.vpcs: Table[Vpc] = Table(timeline)
        self.subnets: Table[Subnet] = Table(timeline)
        self.groups: Table[SecurityGroup] = Table(timeline, "new_visible", "deleted_visible")
        self.interfaces: Table[Resource] = Table(timeline)
        self.prefix_lists: Table[PrefixList] = Table(timeline)
        self.acls: Table[Resource] = Table(timeline)
        self.file_systems: Table[FileSystem] = Table(timeline, "new_listed")
        self.mount_targets: Table[MountTarget] = Table(timeline, "new_listed")
        self.access_points: Table[Resource] = Table(timeline, "new_listed")
        self.access_point_tokens: dict[str, str] = {}
        #: By name. A vault's `doc` holds its `Policy`, if it has one.
        self.vaults: dict[str, Resource] = {}
        self.recovery_points: Table[Resource] = Table(timeline)
        self.backup_jobs: Table[Resource] = Table(timeline)
        self.restore_jobs: Table[Resource] = Table(timeline)
        #: The replies of AWS Backup, by operation and idempotency token.
        self.backup_replies: dict[tuple[str, str], Json] = {}
        self.clusters: dict[str, Cluster] = {}
        #: By id, ARN, alias and alias ARN.
        self.kms_keys: dict[str, KmsKey] = {}

    def arn(self, service: str, resource: str) -> str:
        return f"arn:{self.partition}:{service}:{'' if service in ('iam', 'sts') else self.name}:{ACCOUNT}:{resource}"

    def eks_resource(self, arn: str) -> Resource | None:
        families = ((each, *each.addons.values(), *each.associations.values()) for each in self.clusters.values())
        return next((resource for family in families for resource in family if resource.arn == arn), None)

    def taggable(self, key: str) -> Resource | None:
        """The EC2 resource with this id."""
        tables: list[Table[Any]] = [self.vpcs, self.subnets, self.groups, self.interfaces, self.prefix_lists, self.acls]
        if key.startswith("sgr-"):
            tables = [group.rules for group in self.groups]
        return next((resource for table in tables if (resource := table.get(key))), None)


def _zones(region: str) -> list[Json]:
    area, *direction, number = region.split("-") if "-" in region else (region, "1")
    code = area + "".join(word[:1] for word in direction) + number
    common = {"State": "available", "RegionName": region, "Messages": []}

    def zone(name: str, zone_id: str, group: str, kind: str, opt_in: str) -> Json:
        placement = {"GroupName": group, "NetworkBorderGroup": group, "ZoneType": kind, "OptInStatus": opt_in}
        return {"ZoneName": name, "ZoneId": f"{code}-{zone_id}", **placement, **common}

    # Ids are out of step with names, as in most accounts.
    ordinary = [
        zone(region + letter, f"az{index}", region, "availability-zone", "opt-in-not-required")
        for letter, index in zip("abcdef", "231645", strict=True)
    ]
    return [*ordinary, zone(f"{region}-lcl-1a", "lcl1-az1", f"{region}-lcl-1", "local-zone", "opted-in")]


@dataclass
class Identity:
    """Who holds an access key: a role, the bearer of some policies, or, with neither, an administrator."""

    name: str
    role: str | None = None
    policies: list[Json] | None = None
    used: set[tuple[str, str]] = field(default_factory=set)
    denied: set[tuple[str, str]] = field(default_factory=set)


class World:
    def __init__(self) -> None:
        self.settings = Settings()
        self.timeline = Timeline(self.settings)
        self.regions: dict[str, Region] = {}
        #: By name in lower case.
        self.roles: Table[Role] = Table(self.timeline, "new_visible", "deleted_visible")
        self.policies: Table[ManagedPolicy] = Table(self.timeline)
        #: By issuer without its scheme.
        self.providers: Table[Resource] = Table(self.timeline, "new_visible", "deleted_visible")
        self.identities: dict[str, Identity] = {}
        self.mount_targets_to_fail = 0
        self.next_file_system_ids: list[str] = []
        self.restores_to_fail = 0
        self._scratch: TemporaryDirectory[str] | None = None

    @property
    def has_files(self) -> bool:
        return self._scratch is not None

    def scratch(self) -> Path:
        """Made when it is first needed."""
        self._scratch = self._scratch or TemporaryDirectory(prefix="files-", ignore_cleanup_errors=True)
        return Path(self._scratch.name)

    def region(self, name: str) -> Region:
        if name not in self.regions:
            self.regions[name] = Region(name, self.timeline)
        return self.regions[name]

    def role(self, name_or_arn: str) -> Role | None:
        role = self.roles.items.get(name_or_arn.rpartition("/")[2].lower())
        return role if role and name_or_arn in (role.arn, role.doc["RoleName"]) else None

    def locate(self, file_system_id: str) -> tuple[Region, FileSystem] | None:
        for region in self.regions.values():
            if file_system := region.file_systems.items.get(file_system_id):
                return region, file_system
        return None
