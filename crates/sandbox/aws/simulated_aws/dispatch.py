"""Takes a call to its handler."""

from botocore import xform_name

from . import backup, ec2, efs, eks, iam, passthrough, sts
from .call import HANDLERS, Call, Handler
from .errors import AwsError, NotServed
from .models import Json, validate
from .policy.authorize import authorize
from .world import Identity, World

# Importing a service registers its handlers.
__all__ = ["administer", "backup", "ec2", "efs", "eks", "handler_of", "iam", "perform", "sts"]


def handler_of(service: str, operation: str) -> Handler | None:
    return HANDLERS.get((service, xform_name(operation)))


def perform(call: Call) -> Json:
    validate(call.service, call.operation, call.params)
    authorize(call)
    if call.params.get("DryRun") is True:
        raise AwsError("DryRunOperation", "Request would have succeeded, but DryRun flag is set.", 412)
    try:
        return (handler_of(call.service, call.operation) or passthrough.to_moto)(call)
    except NotServed:
        return passthrough.to_moto(call)


def administer(
    world: World,
    region: str,
    service: str,
    operation: str,
    params: Json,
    *,
    instant: bool = True,
    caller: Identity | None = None,
) -> Json:
    """Performs a call from inside: unpaged, and free of eventual consistency."""
    with world.timeline.as_administrator(instant):
        return perform(Call(world, world.region(region), caller or Identity("sandbox"), service, operation, params))
