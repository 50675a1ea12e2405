"""AWS's errors, and the refusals that every service words in its own way."""

from typing import Any


class AwsError(Exception):
    """An error reply. Without a `status`, it has the one in the service's model, or 400."""

    def __init__(self, code: str, message: str, status: int | None = None, **fields: Any) -> None:
        super().__init__(f"{code}: {message}")
        self.code = code
        self.message = message
        self.status = status
        self.fields = fields


class ControlError(Exception):
    """A misuse of the control API."""


class NotServed(Exception):
    """The request is about something that only moto keeps."""


_REST = ("efs", "eks", "backup")


def throttled(service: str) -> AwsError:
    if service == "ec2":
        return AwsError("RequestLimitExceeded", "Request limit exceeded.", 503)
    if service in _REST:
        # EFS's model says 429, but that is not what its rate limit is seen to answer.
        return AwsError("ThrottlingException", "Rate exceeded", 400 if service == "efs" else 429)
    return AwsError("Throttling", "Rate exceeded", 400)


def server_error(service: str, message: str = "An internal error has occurred.") -> AwsError:
    codes = {"efs": "InternalServerError", "eks": "ServerException", "ec2": "InternalError", "iam": "ServiceFailure"}
    return AwsError(codes.get(service, "InternalFailure"), message, 500)


def expired(service: str) -> AwsError:
    if service == "ec2":
        return AwsError("RequestExpired", "Request has expired.", 400)
    code = "ExpiredTokenException" if service in _REST else "ExpiredToken"
    return AwsError(code, "The security token included in the request is expired", 403)


def denied(service: str, caller_arn: str, action: str, resource: str, why: str) -> AwsError:
    target = "" if resource == "*" else f" on resource: {resource}"
    message = f"User: {caller_arn} is not authorized to perform: {action}{target} {why}"
    if service == "ec2":
        return AwsError("UnauthorizedOperation", f"You are not authorized to perform this operation. {message}", 403)
    return AwsError("AccessDeniedException" if service in _REST else "AccessDenied", message, 403)


def invalid_input(service: str, message: str) -> AwsError:
    codes = {"efs": "ValidationException", "eks": "InvalidParameterException", "ec2": "InvalidParameterValue"}
    return AwsError(codes.get(service, "ValidationError"), message, 400)
