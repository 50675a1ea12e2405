"""What the simulation remembers of each kind of resource, and the tables that hold them."""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from .models import Json
from .timeline import Timeline


def new_id(prefix: str) -> str:
    return f"{prefix}-0{secrets.token_hex(8)}"


@dataclass(eq=False)
class Resource:
    id: str
    #: Its description, in AWS's field names and without its tags.
    doc: Json
    arn: str = ""
    tags: dict[str, str] = field(default_factory=dict)
    #: Too new for reads to see.
    hidden: bool = False
    #: Too new for the conditions of a policy to see its tags.
    tags_hidden: bool = False

    def tag_list(self) -> list[Json]:
        return [{"Key": key, "Value": value} for key, value in self.tags.items()]

    def described(self) -> Json:
        return {**self.doc, "Tags": self.tag_list()}


R = TypeVar("R", bound=Resource)


class Table(Generic[R]):
    """Resources by id. Iterating gives the truth; `get`, `read` and `seen` give what the present caller is told."""

    def __init__(self, timeline: Timeline, new_lag: str | None = None, deleted_lag: str | None = None) -> None:
        self.items: dict[str, R] = {}
        self._timeline = timeline
        self._new_lag = new_lag
        self._deleted_lag = deleted_lag
        self._deleted: dict[str, R] = {}

    def __iter__(self) -> Iterator[R]:
        return iter(list(self.items.values()))

    def __len__(self) -> int:
        return len(self.items)

    def add(self, resource: R) -> R:
        self.items[resource.id] = resource
        if self._new_lag:
            resource.hidden = resource.tags_hidden = True
            self._timeline.after(self._new_lag, lambda: setattr(resource, "hidden", False))
            self._timeline.after("tag_propagation", lambda: setattr(resource, "tags_hidden", False))
        return resource

    def remove(self, resource: R) -> None:
        if self.items.pop(resource.id, None) and self._deleted_lag:
            self._deleted[resource.id] = resource
            self._timeline.after(self._deleted_lag, lambda: self._deleted.pop(resource.id, None))

    def shows(self, resource: R) -> bool:
        return self._timeline.sees_all or not resource.hidden

    def get(self, key: str) -> R | None:
        """For a write, which never finds what was deleted."""
        resource = self.items.get(key)
        return resource if resource and self.shows(resource) else None

    def read(self, key: str) -> R | None:
        return self.get(key) or (None if self._timeline.sees_all else self._deleted.get(key))

    def seen(self) -> list[R]:
        return [resource for key in self.items | self._deleted if (resource := self.read(key))]


@dataclass(eq=False)
class Vpc(Resource):
    attributes: dict[str, bool] = field(default_factory=dict)


@dataclass(eq=False)
class Subnet(Resource):
    used_addresses: set[str] = field(default_factory=set)


@dataclass(eq=False, kw_only=True)
class SecurityGroup(Resource):
    rules: Table[Resource]


@dataclass(eq=False)
class PrefixList(Resource):
    cidrs: list[str] = field(default_factory=list)


@dataclass(eq=False, kw_only=True)
class MountTarget(Resource):
    interface: Resource
    doomed: bool = False


@dataclass(eq=False)
class FileSystem(Resource):
    policy: Json | None = None
    lifecycle: list[Json] = field(default_factory=list)
    backup: str | None = None
    #: Shared by the source and the destination.
    replication: Json | None = None
    customer_key: bool = False
    throughput_locked_until: float = 0
    mount_targets: dict[str, MountTarget] = field(default_factory=dict)
    access_points: dict[str, Resource] = field(default_factory=dict)


@dataclass(frozen=True)
class KmsKey:
    arn: str
    symmetric: bool = True


@dataclass(eq=False, kw_only=True)
class Role(Resource):
    trust: Json
    attached: list[str] = field(default_factory=list)
    inline: dict[str, Json] = field(default_factory=dict)
    boundary: str | None = None
    #: Other services accept it as a principal.
    propagated: bool = False


@dataclass(eq=False)
class ManagedPolicy(Resource):
    versions: dict[str, Json] = field(default_factory=dict)

    @property
    def document(self) -> Json:
        return self.versions[self.doc["DefaultVersionId"]]


@dataclass(eq=False)
class Cluster(Resource):
    addons: dict[str, Resource] = field(default_factory=dict)
    associations: dict[str, Resource] = field(default_factory=dict)
    updates: dict[str, Json] = field(default_factory=dict)
    #: Replies by client request token.
    replies: dict[str, Json] = field(default_factory=dict)
