"""AWS's own API models, as botocore ships them, and the input checks that they state."""

import re
from functools import cache
from typing import Any

from botocore.loaders import Loader
from botocore.model import ServiceModel

from .errors import AwsError, invalid_input

Json = dict[str, Any]

SERVICES = ("efs", "eks", "ec2", "iam", "sts", "backup")

_LOADER = Loader(extra_search_paths=[Loader.BUILTIN_DATA_PATH], include_default_search_paths=False)
_PYTHON_TYPES: dict[str, type | tuple[type, ...]] = {
    "structure": dict,
    "map": dict,
    "list": list,
    "string": str,
    "boolean": bool,
    "integer": int,
    "long": int,
    "double": (int, float),
}
_UNICODE_CLASSES = {r"\p{L}": r"\w", r"\p{N}": r"\d", r"\p{Z}": r" \u00a0\u2000-\u200a\u3000"}


@cache
def service_model(service: str) -> Any:
    return ServiceModel(_LOADER.load_service_model(service, "service-2"), service)


@cache
def operation_model(service: str, operation: str) -> Any:
    if operation not in service_model(service).operation_names:
        raise AwsError("InvalidAction", f"The action {operation} is not valid for this web service.")
    return service_model(service).operation_model(operation)


@cache
def error_statuses(service: str) -> dict[str, int]:
    shapes = service_model(service).error_shapes
    return {shape.error_code: shape.metadata.get("error", {}).get("httpStatusCode", 400) for shape in shapes}


@cache
def partitions() -> dict[str, str]:
    """The partition of each region that exists."""
    return {region: each["id"] for each in _LOADER.load_data("partitions")["partitions"] for region in each["regions"]}


def validate(service: str, operation: str, params: Json) -> None:
    shape = operation_model(service, operation).input_shape
    if shape is not None:
        _validate(service, shape, params, "")


def _validate(service: str, shape: Any, value: Any, path: str) -> None:
    if broken := _broken_constraint(service, shape, value):
        raise _violation(service, path, broken)
    if shape.type_name == "structure":
        for name in shape.required_members:
            if name not in value:
                if service == "ec2":
                    raise AwsError("MissingParameter", f"The request must contain the parameter {name}")
                raise _violation(service, f"{path}.{name}", "not be null")
        for name, member in value.items():
            if name not in shape.members:
                raise _violation(service, f"{path}.{name}", "be a known parameter")
            _validate(service, shape.members[name], member, f"{path}.{name}")
    elif shape.type_name == "list":
        for index, member in enumerate(value, 1):
            _validate(service, shape.member, member, f"{path}.{index}")
    elif shape.type_name == "map":
        for key, member in value.items():
            _validate(service, shape.key, key, path)
            _validate(service, shape.value, member, f"{path}.{key}")


def _violation(service: str, path: str, constraint: str) -> AwsError:
    where = f"Value at '{path.lstrip('.')}' failed to satisfy constraint"
    return invalid_input(service, f"1 validation error detected: {where}: Member must {constraint}")


def _broken_constraint(service: str, shape: Any, value: Any) -> str | None:
    if not isinstance(value, _PYTHON_TYPES.get(shape.type_name, object)):
        return f"be of type {shape.type_name}"
    limits = shape.metadata
    measure, size = ("length", len(value)) if isinstance(value, str | list | dict) else ("value", value)
    if "min" in limits and size < limits["min"]:
        return f"have {measure} greater than or equal to {limits['min']}"
    if "max" in limits and size > limits["max"]:
        return f"have {measure} less than or equal to {limits['max']}"
    if "enum" in limits and value not in limits["enum"]:
        return f"satisfy enum value set: [{', '.join(limits['enum'])}]"
    pattern = _compile(limits["pattern"]) if "pattern" in limits and service != "ec2" else None
    if pattern and not pattern.fullmatch(str(value)):
        return f"satisfy regular expression pattern: {limits['pattern']}"
    return None


@cache
def _compile(java_pattern: str) -> re.Pattern[str] | None:
    """The pattern in Python's dialect, if it has one."""
    flags = re.UNICODE if r"\p{" in java_pattern else re.ASCII
    for java, python in _UNICODE_CLASSES.items():
        java_pattern = java_pattern.replace(java, python)
    try:
        return re.compile(java_pattern, flags)
    except re.error:
        return None
