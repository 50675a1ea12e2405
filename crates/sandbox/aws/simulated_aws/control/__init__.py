"""The control API under /_sandbox/."""

from . import data, mounting, provisioning, scenery, snapshot, steering
from .registry import run

__all__ = ["data", "mounting", "provisioning", "run", "scenery", "snapshot", "steering"]
