"""Talking to a service. This module loads quickly, since `stop` waits for it."""

import itertools
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import msgpack
import zmq

from controller.address import Address, parse_address
from controller.errors import BadRequest, Refused, Unreachable
from policies import file

if TYPE_CHECKING:
    from policies import Policy

Reply = dict[str, Any]

TIMEOUT = 1.2  # s for a service to show that it is there
PATIENCE = 5.0  # s of silence from a service that is working on a request
PING_INTERVAL = 0.6  # s
SLOWEST_LINK = 200_000  # bytes/s


class Client:
    """A connection for one thread. A refusal raises `Refused`, and silence `Unreachable`."""

    def __init__(
        self, address: str | None = None, key: str | Path | None = None, timeout: float = TIMEOUT
    ) -> None:
        self.address = parse_address(address)
        self._timeout = timeout
        self._curve = None if self.address.port is None else _curve_options(key)
        self._context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
        self._socket: zmq.Socket[bytes] | None = None
        self._ids = itertools.count()
        self._stopped = 0.0  # on the service's clock, when it answered our last `stop`

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._context.destroy(linger=0)

    def status(self) -> Reply:
        return self.request("status")

    def deploy(
        self, policy: "Policy | bytes | str | Path", force: bool = False, name: str | None = None
    ) -> Reply:
        """Check, rehearse and swap in a policy, given as itself, its file's path or its bytes."""
        if isinstance(policy, str | Path):
            name, policy = name or Path(policy).name, file.read(policy)
        sealed = policy if isinstance(policy, bytes) else policy.encoded
        if len(sealed) > file.MAX_BYTES:  # far past the limit, ZeroMQ would drop it unanswered
            raise BadRequest(f"cannot use the policy: {file.TOO_LARGE}")
        return self._order("deploy", len(sealed), policy=sealed, force=force, name=name)

    def rollback(self, to: str | None = None) -> Reply:
        """Go back to the policy before. Given its id as `to`, a second call does not undo it."""
        return self._order("rollback", to=to)

    def home(self) -> Reply:
        """Returns when the cart is homed."""
        return self._order("home")

    def start(
        self,
        seconds: float | None = None,
        explore: bool = False,
        agent: bool = False,
        task: str = "balance",
        name: str | None = None,
    ) -> Reply:
        """Returns once the cart is centred. With `agent`, commands for `task` come from `act`."""
        return self._order(
            "start", seconds=seconds, explore=explore, agent=agent, task=task, name=name
        )

    def act(self, u: float, tick: int) -> Reply:
        """An agent's answer to the `agent_state` of this tick, due before the next."""
        return self.request("act", u=float(u), tick=tick)

    def experiment(self) -> Reply:
        """Begin the experiment from which `identify --run` fits the rig."""
        return self._order("experiment")

    def adopt(self, rig_text: str) -> Reply:
        """Have an idle service estimate and rehearse with this rig file's masses and forces."""
        return self._order("adopt", text=rig_text)

    def stop(self) -> Reply:
        try:
            status = self.request("stop")
        except Unreachable as silence:
            raise Unreachable(f"{silence}. If a motor is running, cut its power") from None
        self._stopped = status["clock"]
        return status

    def reset(self) -> Reply:
        return self._order("reset")

    def push(self, strength: float | None = None) -> Reply:
        return self._order("push", strength=strength)

    def rig(self) -> str:
        """The text of the service's rig file."""
        return str(self.request("rig")["text"])

    def ticks(self) -> "Telemetry":
        """Subscribe to telemetry."""
        self.request("ping")
        socket = self._connect(zmq.SUB, self.address.telemetry)
        socket.subscribe(b"tick")
        return Telemetry(socket)

    def request(self, op: str, **fields: object) -> Reply:
        return self._exchange({"op": op, **fields}, self._timeout)

    def _order(self, op: str, size: int = 0, **fields: object) -> Reply:
        """A request that expires, by the service's own clock, before this client would give up."""
        upload, began = size / SLOWEST_LINK, time.monotonic()
        clock = self.request("ping")["clock"]
        asked = max(clock - (time.monotonic() - began), self._stopped)  # no later than it truly was
        given = {name: value for name, value in fields.items() if value is not None}
        request = {"op": op, "asked": asked, "expires": clock + PATIENCE / 2 + upload, **given}
        return self._exchange(request, PATIENCE + upload)

    def _exchange(self, request: dict[str, object], timeout: float) -> Reply:
        try:
            reply = self._await(request, timeout)
        except zmq.Again:
            assert self._socket
            self._socket.close()  # and with it whatever is still unsent
            self._socket = None
            raise Unreachable(self._silence()) from None
        if not reply["ok"]:
            raise (BadRequest if reply.get("bad_input") else Refused)(reply["error"])
        return reply

    def _await(self, request: dict[str, object], timeout: float) -> Reply:
        """Wait for as long as the work takes, provided that the service answers pings."""
        socket = self._socket = self._socket or self._connect(zmq.DEALER, self.address)
        socket.sndtimeo = round(1e3 * timeout)
        ours, deadline = str(next(self._ids)).encode(), time.monotonic() + timeout
        socket.send_multipart([ours, b"", msgpack.packb(request)])
        while (left := deadline - time.monotonic()) > 0:
            if not socket.poll(round(1e3 * min(left, PING_INTERVAL))):
                socket.send_multipart([b"ping", b"", msgpack.packb({"op": "ping"})], zmq.NOBLOCK)
                continue
            answered, _, body = socket.recv_multipart()
            if answered == ours:
                return dict(msgpack.unpackb(body))
            deadline = time.monotonic() + max(timeout, PATIENCE)
        raise zmq.Again

    def _connect(self, kind: int, address: Address) -> "zmq.Socket[bytes]":
        socket = self._context.socket(kind)
        socket.linger = 0
        socket.immediate = True  # queue nothing for a service that is not there yet
        socket.ipv6 = address.place.startswith("[")
        for option, key in (self._curve or {}).items():
            socket.set(option, key.encode())
        socket.connect(str(address))
        return socket

    def _silence(self) -> str:
        if self._curve:
            remedy = "see that it is running and reachable, and that your key is known to it"
        else:
            remedy = "start one with `cartpole serve`"
        return f"no service answers at {self.address}; {remedy}"


class Telemetry:
    """Ticks, from shortly after subscribing. Use it in a `with` block."""

    def __init__(self, socket: "zmq.Socket[bytes]") -> None:
        self._socket = socket

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Reply]:
        while True:
            yield self.next()

    def close(self) -> None:
        self._socket.close()

    def next(self, timeout: float = PATIENCE) -> Reply:
        if not self._socket.poll(round(1e3 * timeout)):
            raise Unreachable(f"the service sent no telemetry for {timeout:g} s")
        return dict(msgpack.unpackb(self._socket.recv_multipart()[1]))

    def newest(self, timeout: float = PATIENCE) -> Reply:
        """The next tick, or the last of a backlog."""
        tick = self.next(timeout)
        while self._socket.poll(0):
            tick = self.next()
        return tick


def _curve_options(path: str | Path | None) -> dict[int, str]:
    from controller.keys import load_key

    if not (path := path or os.environ.get("CARTPOLE_KEY")):
        raise ValueError(
            "tcp:// needs a key: make one at the rig with `cartpole keys new NAME`, and name its "
            "file with --key or CARTPOLE_KEY"
        )
    options = zmq.CURVE_PUBLICKEY, zmq.CURVE_SECRETKEY, zmq.CURVE_SERVERKEY
    return dict(zip(options, load_key(path), strict=True))
