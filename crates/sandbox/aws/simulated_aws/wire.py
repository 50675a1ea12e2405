"""The server's side of AWS's three protocols: REST-JSON (EFS, EKS, Backup), query (IAM, STS) and EC2's own query."""

import json
import re
import time
import uuid
from dataclasses import dataclass, field
from functools import cache
from typing import Any
from urllib.parse import parse_qs, parse_qsl, quote, unquote, urlsplit
from xml.sax.saxutils import escape

from .errors import AwsError, invalid_input
from .models import Json, error_statuses, operation_model, service_model


@dataclass
class Reply:
    status: int
    body: str
    headers: dict[str, str] = field(default_factory=dict)


def decode(service: str, method: str, target: str, body: bytes) -> tuple[str, Json]:
    """The operation that a request names, and its parameters in boto3's shape."""
    try:
        if _is_rest(service):
            return _decode_rest(service, method, target, body)
        return _decode_query(service, body.decode() or urlsplit(target).query)
    except (ValueError, TypeError) as error:
        raise invalid_input(service, f"The request cannot be parsed: {error}") from error


def encode(service: str, operation: str, result: Json) -> Reply:
    model = operation_model(service, operation)
    if _is_rest(service):
        status = model.http.get("responseCode", 200)
        return _reply(status, json.dumps(result) if model.output_shape else "", "application/json")
    members = _xml(model.output_shape, result) if model.output_shape else ""
    if service == "ec2":
        inner = f"<requestId>{uuid.uuid4()}</requestId>{members if model.output_shape else '<return>true</return>'}"
    else:
        inner = f"<{operation}Result>{members}</{operation}Result>" if model.output_shape else ""
        inner += f"<ResponseMetadata><RequestId>{uuid.uuid4()}</RequestId></ResponseMetadata>"
    return _reply(200, f"<{operation}Response>{inner}</{operation}Response>", "text/xml")


def encode_error(service: str, error: AwsError) -> Reply:
    status = error.status or error_statuses(service).get(error.code, 400)
    if _is_rest(service):
        # EFS's rate limit answers before EFS does, and so not in its form.
        is_efs = service == "efs" and (error.code, status) != ("ThrottlingException", 400)
        body = {"ErrorCode": error.code, "Message": error.message} if is_efs else {"message": error.message}
        reply = _reply(status, json.dumps(body | error.fields), "application/json")
        reply.headers["x-amzn-ErrorType"] = quote(error.code)
        return reply
    detail = f"<Code>{escape(error.code)}</Code><Message>{escape(error.message)}</Message>"
    if service == "ec2":
        text = f"<Response><Errors><Error>{detail}</Error></Errors><RequestID>{uuid.uuid4()}</RequestID></Response>"
    else:
        detail = f"<Type>{'Receiver' if status >= 500 else 'Sender'}</Type>{detail}"
        text = f"<ErrorResponse><Error>{detail}</Error><RequestId>{uuid.uuid4()}</RequestId></ErrorResponse>"
    return _reply(status, text, "text/xml")


def _reply(status: int, body: str, content_type: str) -> Reply:
    return Reply(status, body, {"Content-Type": content_type, "x-amzn-RequestId": str(uuid.uuid4())})


def _is_rest(service: str) -> bool:
    return bool(service_model(service).protocol == "rest-json")


@cache
def _routes(service: str) -> list[tuple[str, re.Pattern[str], str]]:
    routes = []
    for name in service_model(service).operation_names:
        http = operation_model(service, name).http
        path = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", http["requestUri"].rstrip("/"))
        routes.append((http["method"], re.compile(f"{path}/?"), name))
    return routes


def _decode_rest(service: str, method: str, target: str, body: bytes) -> tuple[str, Json]:
    url = urlsplit(target)
    for route_method, pattern, operation in _routes(service):
        if route_method == method and (labels := pattern.fullmatch(url.path)):
            params = dict(json.loads(body or b"{}"))
            query = parse_qs(url.query, keep_blank_values=True)
            for name, shape in operation_model(service, operation).input_shape.members.items():
                location, key = shape.serialization.get("location"), shape.serialization.get("name", name)
                if location == "uri":
                    params[name] = unquote(labels[key])
                elif location == "querystring" and key in query:
                    params[name] = query[key] if shape.type_name == "list" else _scalar(shape, query[key][0])
            return operation, params
    raise AwsError("UnknownOperationException", f"No operation is at {method} {url.path}", 404)


def _decode_query(service: str, form: str) -> tuple[str, Json]:
    tree: Json = {}
    for key, value in parse_qsl(form, keep_blank_values=True):
        *parents, leaf = key.split(".")
        node = tree
        for parent in parents:
            if not isinstance(node.get(parent), dict):
                node[parent] = {}
            node = node[parent]
        node[leaf] = value
    operation = str(tree.get("Action", ""))
    shape = operation_model(service, operation).input_shape
    return operation, _from_query(service, shape, tree) if shape else {}


def _from_query(service: str, shape: Any, node: Any) -> Any:
    if shape.type_name == "structure":
        keys = ((name, member, _query_key(service, name, member)) for name, member in shape.members.items())
        return {name: _from_query(service, member, node[key]) for name, member, key in keys if key in node}
    if shape.type_name == "list":
        items = node if service == "ec2" else dict(node).get("member", {})
        return [_from_query(service, shape.member, items[index]) for index in sorted(items, key=int)]
    return _scalar(shape, node)


def _query_key(service: str, name: str, shape: Any) -> str:
    key: str = shape.serialization.get("name", name)
    return shape.serialization.get("queryName", key[0].upper() + key[1:]) if service == "ec2" else key


def _scalar(shape: Any, text: str) -> Any:
    if shape.type_name == "boolean":
        return text == "true"
    if shape.type_name in ("integer", "long"):
        return int(text)
    return float(text) if shape.type_name == "double" else text


def _xml(shape: Any, value: Any) -> str:
    if shape.type_name == "structure":
        present = ((name, item) for name, item in value.items() if item is not None)
        return "".join(_element(shape.members[name], name, item) for name, item in present)
    if shape.type_name == "list":
        return "".join(_element(shape.member, "member", item) for item in value)
    if shape.type_name == "map":
        entries = (_element(shape.key, "key", k) + _element(shape.value, "value", v) for k, v in value.items())
        return "".join(f"<entry>{entry}</entry>" for entry in entries)
    if shape.type_name == "boolean":
        return "true" if value else "false"
    if shape.type_name == "timestamp":
        return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(value))
    return quote(value, safe="") if shape.name == "policyDocumentType" else escape(str(value))


def _element(shape: Any, default_name: str, value: Any) -> str:
    name = shape.serialization.get("name", default_name)
    return f"<{name}>{_xml(shape, value)}</{name}>"
