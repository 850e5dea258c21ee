"""The tutorial's commands are run as they stand, up to a real MLflow server on loopback."""

import contextlib
import json
import os
import runpy
import shlex
import subprocess
import sys
import time
from http.client import HTTPConnection
from pathlib import Path

import psutil
import pytest

from tests.support import ROOT
from tests.test_docs import blocks
from xbench.tracking.ui_server import HOST, free_port

PAGE = ROOT / "docs/tutorial.md"


def request(port, path, body=None, kind="application/json"):
    with contextlib.closing(HTTPConnection(HOST, port, timeout=60)) as connection:
        connection.request("POST" if body else "GET", path, body, {"Content-Type": kind})
        response = connection.getresponse()
        return response.status, response.read()


@contextlib.contextmanager
def serving(command):
    port = free_port(0)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"  # MLflow starts uvicorn by name
    server = psutil.Popen([*command[:-1], str(port)], env=os.environ | {"PATH": path}, stdin=subprocess.DEVNULL)
    try:
        deadline = time.monotonic() + 300
        while True:
            assert server.poll() is None and time.monotonic() < deadline, "the server did not start"
            with contextlib.suppress(OSError):
                request(port, "/ping")
                break
            time.sleep(0.2)
        yield port
    finally:
        with contextlib.suppress(psutil.NoSuchProcess):
            for process in [*server.children(recursive=True), server]:
                process.kill()
        server.wait()


def test_the_tutorial_ends_with_a_server_that_agrees_with_predict(cli):
    make, *commands, serve, curl = map(shlex.split, blocks(PAGE, "sh"))
    runpy.run_path(str(ROOT / make[1]))
    for command in commands:
        status, out, err = cli(*command[1:])
        assert status == 0, err
    predicted, shown = json.loads(out), json.loads(blocks(PAGE, "json")[0])
    assert [set(row["labels"]) for row in predicted] == [set(row["labels"]) for row in shown]
    whole_file = json.loads(cli("predict", "model", "tickets.csv", "--json")[1])
    with_known = json.loads(cli(*commands[-1][1:], "--known", "printer")[1])
    records = json.loads(curl[-1])["dataframe_records"]

    with serving(serve) as port:
        for body, kind, expected in [
            (curl[-1], "application/json", predicted),
            (Path("tickets.csv").read_bytes(), "text/csv", whole_file),
            (as_request([row | {"known_labels": ["printer"]} for row in records]), "application/json", with_known),
        ]:
            status, answer = request(port, "/invocations", body, kind)
            assert status == 200, answer
            for row, wanted in zip(json.loads(answer)["predictions"], expected, strict=True):
                assert row["labels"] == wanted["labels"] and row["scores"] == pytest.approx(wanted["scores"])

        status, answer = request(port, "/invocations", as_request([records[0] | {"known_labels": ["printr"]}]))
        assert status == 400 and b"did you mean 'printer'" in answer


def as_request(records):
    return json.dumps({"dataframe_records": records})
