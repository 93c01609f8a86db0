"""What the service does with requests that are many, large, stalled or abandoned."""

import contextlib
import json
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from conftest import program

from neural_stylist_jax.service import admission


@pytest.fixture
def until(app, client):
    """Waits for the server to hold so many `waiting` requests, or `buffered` bytes."""
    gate = app.middleware_stack
    while not isinstance(gate, admission.Admission):
        gate = gate.app

    def wait(**wanted):
        deadline = time.monotonic() + 30
        while any(getattr(gate, name) != value for name, value in wanted.items()):
            assert time.monotonic() < deadline, vars(gate)
            time.sleep(0.005)

    return wait


def test_the_queue_is_bounded(client, stylist, monkeypatch, bad_outfits):
    release, score = threading.Event(), stylist.score
    monkeypatch.setattr(admission, "MAX_WAITING", 2)
    monkeypatch.setattr(stylist, "score", lambda *a, **k: release.wait(60) and score(*a, **k))

    def post(_):
        status = client.post("/api/score", json={"outfit": bad_outfits[0].items}).status_code
        release.set()
        return status

    with ThreadPoolExecutor(3) as pool:
        assert sorted(pool.map(post, range(3))) == [200, 200, 429]


def opened(client, length, body=b""):
    """A connection that has sent a request's head, and perhaps not all of its body."""
    connection = socket.create_connection(("127.0.0.1", client.base_url.port), timeout=30)
    head = "POST /api/score HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    connection.sendall(f"{head}Content-Length: {length}\r\n\r\n".encode() + body)
    return connection


def test_stalled_uploads_lock_nobody_out_and_are_told_the_limit(client, monkeypatch):
    monkeypatch.setattr(admission, "STALL_SECONDS", 2)
    stalled = [opened(client, length, b"{") for length in (1000, 90_000_000) * 20]
    assert client.post("/api/score", json={"outfit": ["top-0", "bag-60"]}).status_code == 200
    for connection in stalled:
        with connection, connection.makefile("rb") as reply:
            text = reply.read()
            assert b" 408 " in text and b"120 seconds, with no pause over 2" in text


def test_an_abandoned_request_is_not_run(client, until, stylist, monkeypatch):
    begun, release, calls, score = threading.Event(), threading.Event(), [], stylist.score

    def slow(*arguments, **options):
        calls.append(begun.set())
        release.wait(60)
        return score(*arguments, **options)

    monkeypatch.setattr(stylist, "score", slow)
    body = json.dumps({"outfit": ["top-0", "bag-60"]}).encode()
    with opened(client, len(body), body) as first:
        begun.wait(60)
        for _ in range(5):
            with opened(client, len(body), body):
                until(waiting=2)
            until(waiting=1)
        release.set()
        assert b" 200 " in first.recv(99)
    assert client.post("/api/score", json=json.loads(body)).status_code == 200
    assert len(calls) == 2


def test_waiting_bodies_are_bounded_and_large_ones_take_turns(client, until, monkeypatch):
    limits = {"_SMALL": 100, "_LARGE": 2000, "_BUFFERED": 7000, "_VALUES": 50, "STALL_SECONDS": 3}
    for name, value in limits.items():
        monkeypatch.setattr(admission, name, value)
    body = json.dumps({"outfit": ["top-0", "bag-60"]})
    headers = {"content-type": "application/json"}

    def post(text):
        return client.post("/api/score", content=text, headers=headers)

    assert "50 values" in post(json.dumps({"outfit": [{}] * 99})).text
    with contextlib.ExitStack() as connections:
        for _ in range(4):
            connections.enter_context(opened(client, 1800, bytes(1750)))
        until(buffered=7000)
        assert "waiting bytes" in post(body.ljust(200)).text and post(body).status_code == 200
    until(buffered=0)
    with opened(client, 3000, bytes(2500)) as stalled:
        until(buffered=2500)
        assert post(body.ljust(3000)).status_code == 200
        stalled.setblocking(False)
        assert b" 408 " in stalled.recv(99)  # Its turn had ended before the other's began.


def test_a_stalled_upload_does_not_delay_sigterm(run, shop, places):
    server = program("serve", f"--workdir={run}", f"--items={shop / 'items.csv'}", "--port=0")
    address = next(line for line in server.stderr if "http://" in line).split()[-1]
    with (
        httpx.Client(base_url=address, trust_env=False) as client,
        opened(client, 1000, b"{") as dripping,
    ):
        client.get("/health")
        server.terminate()
        for _ in range(30):
            with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                dripping.sendall(b" ")
                server.wait(1)
    assert server.wait(1) is not None
