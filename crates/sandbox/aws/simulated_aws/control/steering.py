"""Commands that steer and observe the simulation: settings, calls, faults and identities."""

import json
import uuid
from dataclasses import asdict

from ..call import without_none
from ..dispatch import administer
from ..errors import AwsError, ControlError
from ..faults import EFFECTS, Fault
from ..front import Front
from ..models import SERVICES, Json, operation_model
from ..policy import documents
from ..policy.authorize import policies_of
from ..policy.conditions import as_list
from ..policy.evaluate import statements
from ..settings import DURATIONS, QUOTAS
from ..world import DEFAULT_REGION, Identity
from .registry import command


@command
def reset(front: Front) -> Json:
    front.reset()
    return {}


@command
def settings(
    front: Front,
    durations: dict[str, float] | None = None,
    all_durations: float | None = None,
    variation: float | None = None,
    seed: int | None = None,
    latency: float | None = None,
    page_size: int | None = None,
    has_backup: bool | None = None,
    replication_ends_at_replica: bool | None = None,
    rate_limits: dict[str, float] | None = None,
    quotas: dict[str, int] | None = None,
) -> Json:
    current = front.world.settings
    durations = ({} if all_durations is None else dict.fromkeys(DURATIONS, all_durations)) | (durations or {})
    quotas, rate_limits = quotas or {}, rate_limits or {}
    plain = without_none({"variation": variation, "latency": latency, "page_size": page_size})
    if unknown := (set(durations) - set(DURATIONS)) | (set(quotas) - set(QUOTAS)):
        raise ControlError(f"unknown {sorted(unknown)}: the durations are {list(DURATIONS)}, the quotas {list(QUOTAS)}")
    if any(value < 0 for value in (plain | durations | quotas | rate_limits).values()) or (variation or 0) > 1:
        raise ControlError("no setting can be negative, and variation is at most 1")
    current.durations.update(durations)
    current.quotas.update(quotas)
    current.rate_limits.update(rate_limits)
    switches = {"has_backup": has_backup, "replication_ends_at_replica": replication_ends_at_replica}
    vars(current).update(plain | without_none({"seed": seed} | switches))
    return asdict(current)


@command
def drawn(front: Front) -> Json:
    return dict(front.world.timeline.drawn)


@command
def clock(front: Front, advance_seconds: float) -> Json:
    if advance_seconds < 0:
        raise ControlError("the clock only goes forward")
    front.world.timeline.offset += advance_seconds
    return {"now": front.world.timeline.now()}


@command
def call(
    front: Front,
    service: str,
    operation: str,
    params: Json | None = None,
    region: str = DEFAULT_REGION,
    instant: bool = True,
    access_key: str | None = None,
) -> Json:
    caller = front.world.identities.get(access_key or "")
    if access_key and not caller:
        raise ControlError(f"the access key {access_key!r} has no identity")
    if service not in SERVICES:
        raise ControlError(f"service must be one of {SERVICES}")
    try:
        shape = operation_model(service, operation).input_shape
        members = shape.members.items() if shape else []
        # As an SDK would.
        tokens = {name: str(uuid.uuid4()) for name, member in members if member.metadata.get("idempotencyToken")}
        params = tokens | (params or {})
        return {"result": administer(front.world, region, service, operation, params, instant=instant, caller=caller)}
    except AwsError as error:
        return {"error": {"code": error.code, "message": error.message}}


@command
def calls(front: Front, since: int = 0) -> Json:
    return {"calls": front.log[since:], "next": len(front.log)}


@command
def fault(
    front: Front,
    effect: str,
    service: str = "*",
    operation: str = "*",
    kind: str | None = None,
    access_key: str | None = None,
    skip: int = 0,
    count: int | None = None,
    code: str | None = None,
    message: str = "An injected fault.",
    status: int | None = None,
    seconds: float | None = None,
) -> Json:
    if effect not in EFFECTS or kind not in (None, "read", "write"):
        raise ControlError(f"effect must be one of {EFFECTS}, and kind read or write")
    if (effect == "error") != (code is not None):
        raise ControlError("code goes with the effect error, and only with it")
    error = AwsError(code, message, status) if code else None
    return {"id": front.faults.add(Fault(effect, service, operation, kind, access_key, skip, count, seconds, error))}


@command
def faults(front: Front) -> Json:
    rules = front.faults.rules.items()
    return {"faults": [{"id": key, "effect": f.effect, "hits": f.hits, "tripped": f.hits > 0} for key, f in rules]}


@command
def clear_faults(front: Front, id: int | None = None) -> Json:
    front.faults.clear(id)
    return {}


@command
def identity(front: Front, access_key: str, policies: list[Json | str] | None = None, role: str | None = None) -> Json:
    if role and policies is not None:
        raise ControlError("give policies or role, not both")
    if role or policies is not None:
        texts = (each if isinstance(each, str) else json.dumps(each) for each in policies or [])
        parsed = [documents.parse(text, "identity") for text in texts]
        front.world.identities[access_key] = Identity(access_key, role, parsed)
    else:
        front.world.identities.pop(access_key, None)
    return {}


@command
def permissions(front: Front, access_key: str) -> Json:
    holder = front.world.identities.get(access_key)
    if not holder:
        raise ControlError(f"the access key {access_key!r} has no identity")
    granted = {
        (statement.get("Sid", ""), action)
        for statement in statements(policies_of(front.world, holder))
        if statement["Effect"] == "Allow"
        for action in as_list(statement.get("Action", "*"))
    }
    return {
        "used": [{"sid": sid, "action": action} for sid, action in sorted(holder.used)],
        "unused": [{"sid": sid, "action": action} for sid, action in sorted(granted - holder.used)],
        "denied": [{"action": action, "resource": resource} for action, resource in sorted(holder.denied)],
    }
