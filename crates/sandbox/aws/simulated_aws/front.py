"""What every call from outside goes through: latency, faults, the rate limit and the log."""

import copy
import threading
import time
import traceback

from . import passthrough, wire
from .call import Call
from .dispatch import handler_of, perform
from .errors import AwsError, server_error, throttled
from .faults import Fault, Faults
from .models import Json
from .world import Identity, World


class Front:
    def __init__(self) -> None:
        #: Guards all state. Nothing waits while holding it.
        self.lock = threading.Lock()
        self.world = World()
        self.faults = Faults()
        self.log: list[Json] = []

    def reset(self) -> None:
        self.faults.clear()
        self.world, self.faults, self.log = World(), Faults(), []
        passthrough.reset()

    def serve(self, access_key: str, region: str, service: str, operation: str, params: Json) -> wire.Reply | None:
        """The reply, or None to drop the connection."""
        world = self.world
        if service in passthrough.SERVICES and not handler_of(service, operation):
            passthrough.load()
        one_way = world.settings.latency / 2
        if one_way:
            time.sleep(one_way)
        with self.lock:
            if world is not self.world or self.faults.has_crashed(access_key):
                return None
            world.timeline.settle()
            caller = world.identities.get(access_key) or Identity(access_key)
            call = Call(world, world.region(region), caller, service, operation, params)
            entry = self._record(call, access_key)
            fault = self.faults.strike(call, access_key)
            entry["outcome"], reply = self._answer(call, fault)
        if fault and fault.effect in ("hang", "crash"):
            fault.cleared.wait(fault.seconds)
        if fault and fault.effect in ("hang", "crash", "lose-reply"):
            return None
        if one_way:
            time.sleep(one_way)
        return reply

    def _record(self, call: Call, access_key: str) -> Json:
        entry = {
            "sequence": len(self.log),
            "time": call.world.timeline.now(),
            "access_key": access_key,
            "service": call.service,
            "region": call.region.name,
            "operation": call.operation,
            "params": copy.deepcopy(call.params),
            "write": call.is_write,
        }
        self.log.append(entry)
        return entry

    def _answer(self, call: Call, fault: Fault | None) -> tuple[str, wire.Reply | None]:
        if fault and fault.effect == "hang":
            return "hang", None
        error = fault.refusal(call) if fault else None
        if not fault and self.faults.exceeds(call.service, call.world.settings.rate_limits.get(call.service, 0)):
            error = throttled(call.service)
        if not error:
            try:
                return "ok", wire.encode(call.service, call.operation, perform(call))
            except AwsError as refusal:
                error = refusal
            except Exception as bug:
                traceback.print_exc()
                error = server_error(call.service, f"The simulation failed: {bug!r}")
        return error.code, wire.encode_error(call.service, error)
