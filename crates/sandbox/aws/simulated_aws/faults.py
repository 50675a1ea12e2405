"""Injected faults, and the rate limit."""

import threading
import time
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from . import errors
from .call import Call
from .errors import AwsError

EFFECTS = ("throttle", "server-error", "deny", "expired", "error", "hang", "lose-reply", "crash")


@dataclass
class Fault:
    effect: str
    service: str
    operation: str
    kind: str | None
    access_key: str | None
    skip: int
    count: int | None
    seconds: float | None
    error: AwsError | None
    hits: int = 0
    crashed_key: str | None = None
    cleared: threading.Event = field(default_factory=threading.Event)

    def matches(self, call: Call, access_key: str) -> bool:
        return (
            fnmatchcase(call.service, self.service)
            and fnmatchcase(call.operation, self.operation)
            and self.kind in (None, "write" if call.is_write else "read")
            and self.access_key in (None, access_key)
            and (self.count is None or self.hits < self.count)
            and self.crashed_key is None
        )

    def refusal(self, call: Call) -> AwsError | None:
        match self.effect:
            case "throttle":
                return errors.throttled(call.service)
            case "server-error":
                return errors.server_error(call.service)
            case "expired":
                return errors.expired(call.service)
            case "deny":
                why = f"because no identity-based policy allows the {call.action} action"
                return errors.denied(call.service, call.caller_arn, call.action, "*", why)
            case "error" if self.error:
                return AwsError(self.error.code, self.error.message, self.error.status)
        return None


class Faults:
    def __init__(self) -> None:
        self.rules: dict[int, Fault] = {}
        self._last_id = 0
        self._spent: dict[str, tuple[float, float]] = {}

    def add(self, fault: Fault) -> int:
        self._last_id += 1
        self.rules[self._last_id] = fault
        return self._last_id

    def clear(self, only: int | None = None) -> None:
        for key in [key for key in self.rules if only in (None, key)]:
            self.rules.pop(key).cleared.set()

    def has_crashed(self, access_key: str) -> bool:
        return any(fault.crashed_key == access_key for fault in self.rules.values())

    def strike(self, call: Call, access_key: str) -> Fault | None:
        """The oldest rule that applies to this call, counted as a hit."""
        for fault in self.rules.values():
            if not fault.matches(call, access_key):
                continue
            if fault.skip:
                fault.skip -= 1
                continue
            fault.hits += 1
            if fault.effect == "crash":
                fault.crashed_key = access_key
            return fault
        return None

    def exceeds(self, service: str, rate_limit: float) -> bool:
        """For each service, a token bucket that holds one second's worth of calls."""
        if not rate_limit:
            return False
        now = time.monotonic()
        spent, spent_at = self._spent.get(service, (0, now))
        spent = max(0, spent - (now - spent_at) * rate_limit)
        is_empty = spent + 1 > max(rate_limit, 1)
        self._spent[service] = (spent if is_empty else spent + 1, now)
        return is_empty
