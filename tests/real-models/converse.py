#!/usr/bin/env python3
"""Holds o2b's Converse requests, and the reply that the tests use, to botocore's model of the service.

    tests/real-models/converse.py O2B

It contacts nothing but its own server on loopback.
"""

import json
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

from botocore.serialize import create_serializer
from botocore.session import get_session
from botocore.validate import validate_parameters

MODEL = "arn:aws:bedrock:eu-west-1:000000000000:inference-profile/eu.acme.small-v1:0"
REPLY = Path(__file__).with_name("converse-reply.json").read_bytes()
requests: list[tuple[str, dict[str, Any]]] = []


class Gateway(BaseHTTPRequestHandler):
    """Refuses the first form of the request, so that both are seen."""

    def do_POST(self) -> None:
        requests.append((self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
        self.send_response(400 if len(requests) == 1 else 200)
        self.send_header("Content-Length", str(len(REPLY)))
        self.end_headers()
        self.wfile.write(REPLY)

    def log_message(self, format: str, *args: Any) -> None:
        """The result is all that matters."""


def main(o2b: str) -> None:
    with HTTPServer(("127.0.0.1", 0), Gateway) as server, tempfile.TemporaryDirectory() as home:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        settings = {"ENABLED": "true", "PROVIDER": "converse", "BASE_URL": url, "ID": MODEL}
        env = {"HOME": home} | {f"OPEN_SECOND_BRAIN_DECISION_MODEL_{key}": value for key, value in settings.items()}
        for command in (["init"], ["decision-model", "check", "--ping"]):
            subprocess.run([o2b, *command], env=env, check=True, stdout=subprocess.DEVNULL)
        server.shutdown()

    converse = get_session().get_service_model("bedrock-runtime").operation_model("Converse")
    assert len(requests) == 2
    for path, body in requests:
        # The serializer validates, and gives what the SDK itself would have sent.
        official = create_serializer("rest-json").serialize_to_request({"modelId": MODEL, **body}, converse)
        assert (path, body) == (official["url_path"], json.loads(official["body"]))
    assert converse.output_shape is not None
    validate_parameters(json.loads(REPLY), converse.output_shape)
    print("Both forms of the Converse request, and the reply, fit botocore's service model.")


if __name__ == "__main__":
    main(sys.argv[1])
