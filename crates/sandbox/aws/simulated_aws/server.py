"""HTTP: tells control commands from AWS calls, and finds who signed a call and for which service."""

import json
import re
import socketserver
import sys
import traceback
from http.server import BaseHTTPRequestHandler
from typing import Any

from . import control, wire
from .errors import AwsError, ControlError
from .front import Front
from .models import SERVICES
from .world import DEFAULT_REGION

_CONTROL_PATH = "/_sandbox/"
_SIGN_IN_PATH = "/v1/token"
_CREDENTIAL = re.compile(r"Credential=([^/]+)/\d+/([^/]+)/([^/]+)/aws4_request")
#: The simulation opens no session of `aws login`, so it can renew none.
_SESSION_EXPIRED = wire.Reply(
    401,
    json.dumps({"error": "TOKEN_EXPIRED", "message": "The refresh token has expired."}),
    {"Content-Type": "application/json", "x-amzn-ErrorType": "AccessDeniedException"},
)


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Connection)
        self.front = Front()
        self.url = f"http://127.0.0.1:{self.server_address[1]}"

    def handle_error(self, request: Any, client_address: Any) -> None:
        # Tests kill clients all the time.
        if not isinstance(sys.exc_info()[1], ConnectionError):
            super().handle_error(request, client_address)


class _Connection(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    # Buffered, so that headers and body leave in one packet.
    wbufsize = -1

    def do_POST(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        serve = self._control if self.path.startswith(_CONTROL_PATH) else self._aws
        reply = serve(body) if len(body) == length else None
        if reply is None:
            self.close_connection = True
            return
        payload = reply.body.encode()
        self.send_response(reply.status)
        for name, value in reply.headers.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(payload)))
        self.end_headers()
        self.wfile.write(payload)

    do_GET = do_PUT = do_DELETE = do_POST

    def log_message(self, format: str, *args: Any) -> None:
        """Silent: the call log is the record."""

    def _control(self, body: bytes) -> wire.Reply:
        try:
            status, text = 200, control.run(self.server.front, self.path.removeprefix(_CONTROL_PATH), body)
        except (ControlError, AwsError, ValueError) as error:
            status, text = 400, json.dumps({"error": str(error)})
        except Exception as bug:
            traceback.print_exc()
            status, text = 500, json.dumps({"error": f"The simulation failed: {bug!r}"})
        return wire.Reply(status, text, {"Content-Type": "application/json"})

    def _aws(self, body: bytes) -> wire.Reply | None:
        if self.path == _SIGN_IN_PATH:
            return _SESSION_EXPIRED
        signature = _CREDENTIAL.search(self.headers.get("Authorization", ""))
        access_key, region, service = signature.groups() if signature else ("anonymous", DEFAULT_REGION, "sts")
        service = service.replace("elasticfilesystem", "efs")
        if service not in SERVICES:
            return wire.encode_error("sts", AwsError("NotImplemented", f"The simulation does not have {service}."))
        try:
            if not signature and b"Action=AssumeRoleWithWebIdentity" not in body:
                raise AwsError("MissingAuthenticationToken", "Request is missing Authentication Token", 403)
            operation, params = wire.decode(service, self.command, self.path, body)
        except AwsError as error:
            return wire.encode_error(service, error)
        return self.server.front.serve(access_key, region, service, operation, params)
