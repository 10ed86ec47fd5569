import http.client
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import msgpack
import psutil
import pytest
import zmq

from harness.running import cartpole, eventually
from policies.file import MAX_BYTES

UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "c2l4dGVlbiBieXRlcyEhIQ==",
}


class SlowService:
    """Notes the orders that it gets, and answers those named in `held` only once they are not."""

    def __init__(self, address):
        self.address, self.orders, self.held, self.ending = address, [], set(), threading.Event()

    def serve(self):
        with zmq.Context() as context, context.socket(zmq.ROUTER) as socket:
            socket.linger, waiting = 0, []
            socket.bind(self.address)
            while not self.ending.is_set():
                if socket.poll(10):
                    *envelope, body = socket.recv_multipart()
                    waiting.append((op := msgpack.unpackb(body)["op"], envelope))
                    self.orders += [] if op in ("ping", "rig", "tether", "release") else [op]
                held = self.held
                for op, envelope in waiting:
                    if op not in held:
                        reply = {"ok": op != "rig", "error": "no rig", "clock": 0}
                        reply |= {"flight": 1, "tether": "t"}
                        socket.send_multipart([*envelope, msgpack.packb(reply)])
                waiting = [entry for entry in waiting if entry[0] in held]


@pytest.fixture
def slow(short_folder):
    service = SlowService(f"ipc://{short_folder}/service")
    thread = threading.Thread(target=service.serve)
    thread.start()
    yield service
    service.ending.set()
    thread.join()


@pytest.fixture
def ask(monitor, slow):
    """`ask(method, path)`, where {token} in the path stands for the right one."""
    url = urlsplit(monitor("--address", slow.address))

    def ask(method, path, headers=None, body=None):
        connection = http.client.HTTPConnection(url.netloc, timeout=60)
        path = path.format(token=url.query.removeprefix("token="))
        connection.request(method, path, body, headers or {})
        response = connection.getresponse()
        response.text = "" if response.status == 101 else response.read().decode()
        connection.close()
        return response

    ask.port = url.port
    return ask


def test_only_the_page_with_the_token_is_answered(ask, slow):
    own, page = f"http://127.0.0.1:{ask.port}", ask("GET", "/?token={token}")
    assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
    for file in re.findall(r'(?:src|href)="([^"]+)"', page.text):
        assert ask("GET", file).status == 200
    for method, path, headers, welcome in (
        ("GET", "/?token=%s", {}, 200),
        ("GET", "/files/%s/live.js", {}, 200),
        ("GET", "/news?token=%s", UPGRADE, 101),
        ("POST", "/push?token=%s", {}, 200),
    ):
        for token in ("", "wrong", "%C3%A9", "{token}x"):
            assert ask(method, path % token, headers).status == 403
        for wrong in (
            {"Origin": "http://elsewhere.invalid"},
            {"Origin": "null"},
            {"Origin": f"http://127.0.0.1:{ask.port + 1}"},
            {"Host": f"elsewhere.invalid:{ask.port}"},
            {"Host": "localhost.invalid", "Origin": "http://localhost.invalid"},
        ):
            assert ask(method, path % "{token}", headers | wrong).status == 403
        assert slow.orders == []
        assert ask(method, path % "{token}", headers | {"Origin": own}).status == welcome
    assert ask("GET", "/start?token={token}").status == 405
    assert ask("GET", "/files/{token}/..%2Fserver.py").status == 404
    large = ask("POST", "/deploy?token={token}", {"Content-Length": str(MAX_BYTES + 1)})
    assert (large.status, "too large" in large.text, slow.orders) == (400, True, ["push"])

    sockets = [each for child in psutil.Process().children() for each in child.net_connections()]
    assert {each.laddr.ip for each in sockets if each.laddr.port == ask.port} == {"127.0.0.1"}
    assert (
        "choose another --port"
        in cartpole("monitor", "--port", ask.port, "--address", slow.address, code=1).stderr
    )


def test_stop_waits_for_no_other_order_and_is_overtaken_by_none(ask, slow):
    with ThreadPoolExecutor() as pool:
        for op in ("deploy", "home", "start"):
            slow.held, slow.orders = {op}, []
            pending = pool.submit(ask, "POST", f"/{op}?token={{token}}", body=b"a policy")
            eventually(lambda: slow.orders)
            assert ask("POST", "/push?token={token}").status == 409  # and holds no connection
            assert ask("POST", "/stop?token={token}").status == 200
            assert slow.orders[:2] == [op, "stop"] and not pending.done()
            if op != "deploy":  # the order might have been behind the first stop
                eventually(lambda: slow.orders.count("stop") > 1)
            slow.held = set()
            assert pending.result().status == 200


def test_a_policy_may_be_deployed_during_a_homing(ask, slow):
    slow.held = {"home"}
    with ThreadPoolExecutor() as pool:
        homing = pool.submit(ask, "POST", "/home?token={token}")
        eventually(lambda: slow.orders)
        deployed = ask("POST", "/deploy?token={token}", body=b"a policy")
        slow.held = set()
        assert (deployed.status, homing.result().status) == (200, 200)
