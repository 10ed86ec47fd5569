"""One address of the service: a socket for requests, one for telemetry, and who may use them."""

import asyncio
import contextlib
import os
import socket as network
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any

import msgpack
import zmq
import zmq.asyncio
from zmq.utils import z85

from controller import host
from controller.address import Address
from controller.loop.loop import LOCAL
from controller.service import messages
from controller.service.keys import Holder, Keyring
from controller.service.tethers import Send

Answer = Callable[[str, list[memoryview], Holder, Send], Awaitable[dict[str, Any]]]

REVOCATION_CHECK = 0.1  # s
SUBSCRIBER_BACKLOG = 250  # ticks


class Endpoint:
    """An ipc:// address, open to whoever can open its path."""

    def __init__(self, address: Address) -> None:
        self.address, telemetry = address, address.telemetry
        if address.place in ("*", "0.0.0.0", "[::]"):
            telemetry = Address(network.gethostname(), telemetry.port)
        self.telemetry = str(telemetry)  # the address at which a client finds it
        self._context = zmq.asyncio.Context()
        self._cleanup = contextlib.ExitStack()
        self._cleanup.callback(self._context.destroy, linger=0)
        self._answering: set[asyncio.Task[None]] = set()
        try:
            self._prepare()
            self._router = self._bind(zmq.ROUTER, address)
            self._router.router_mandatory = True  # sending to a client that has gone then fails
            self._publisher = self._bind(zmq.PUB, address.telemetry)
        except BaseException:
            self.close()
            raise

    async def serve(self, answer: Answer) -> None:
        while True:
            frames = await self._router.recv_multipart(copy=False)
            if holder := self._holder(frames[-1]):
                task = asyncio.create_task(self._reply(frames, holder, answer))
                self._answering.add(task)
                task.add_done_callback(self._answering.discard)
            await asyncio.sleep(0)  # a flood must leave room for ticks and heartbeats

    def publish(self, packed_tick: bytes) -> None:
        if not self._publisher.closed:
            self._publisher.send_multipart([b"tick", packed_tick])

    def close(self) -> None:
        self._cleanup.close()

    def _prepare(self) -> None:
        """Take a lock first, since a second bind would succeed and steal `stop`."""
        path = Path(self.address.place)
        if not path.parent.is_dir():
            raise ValueError(f"cannot listen at {self.address}: there is no folder {path.parent}")
        lock_file = path.with_name(f"{path.name}.lock")
        if not host.lock(self._cleanup.enter_context(lock_file.open("ab"))):
            raise RuntimeError(
                f"a service is already running at {self.address}; use it, or choose another "
                "--address"
            )
        for file in (path, Path(self.address.telemetry.place)):
            if file.exists() and not file.is_socket():  # binding would delete it
                raise ValueError(f"cannot listen at {self.address}: {file} is in the way")
            self._cleanup.callback(file.unlink, missing_ok=True)

    def _secure(self, socket: zmq.asyncio.Socket) -> None:
        """A socket file is made private as it is bound."""

    def _holder(self, frame: zmq.Frame) -> Holder | None:
        return Holder(LOCAL, "operate")

    def _bind(self, kind: int, address: Address) -> zmq.asyncio.Socket:
        socket = self._context.socket(kind)
        socket.linger = 0
        socket.maxmsgsize = messages.MAX_MESSAGE if kind == zmq.ROUTER else 4096
        socket.rcvhwm = 4
        socket.sndhwm = SUBSCRIBER_BACKLOG if kind == zmq.PUB else 64
        socket.ipv6 = address.place.startswith("[")
        self._secure(socket)
        umask = os.umask(0o077)
        try:
            socket.bind(str(address).replace("tcp://localhost:", "tcp://127.0.0.1:"))
        except zmq.ZMQError as error:
            socket.close()
            raise OSError(
                f"cannot listen at {address}: {zmq.strerror(error.errno or 0)}; a service may "
                "already be running there, or choose another --address"
            ) from None
        finally:
            os.umask(umask)
        return socket

    async def _reply(self, frames: list[zmq.Frame], holder: Holder, answer: Answer) -> None:
        cut = 1 + next((n for n, frame in enumerate(frames[:-1]) if not len(frame)), 0)
        send = partial(self._send, [frame.bytes for frame in frames[:cut]])
        body = [frame.buffer for frame in frames[cut:]]
        await send(await answer(self.telemetry, body, holder, send))

    async def _send(self, envelope: list[bytes], reply: dict[str, Any]) -> bool:
        """Whether the client is still connected. One that does not read loses the reply."""
        try:
            await self._router.send_multipart([*envelope, msgpack.packb(reply)], zmq.NOBLOCK)
        except zmq.ZMQError as error:
            return error.errno != zmq.EHOSTUNREACH
        return True


class KeyedEndpoint(Endpoint):
    """A tcp:// address. Only the holders of known keys get replies or telemetry."""

    def __init__(self, address: Address, keyring: Keyring) -> None:
        self._keyring = keyring
        self._holders = keyring.holders()
        self._shut_out = False  # a key was revoked, and its subscription may be live
        super().__init__(address)

    async def serve(self, answer: Answer) -> None:
        await asyncio.gather(super().serve(answer), self._authenticate(), self._watch_keys())

    def _prepare(self) -> None:
        # With no handler bound here first, ZeroMQ would admit any key (RFC 27).
        self._zap = self._context.socket(zmq.REP)
        self._zap.bind("inproc://zeromq.zap.01")

    def _secure(self, socket: zmq.asyncio.Socket) -> None:
        socket.curve_secretkey = self._keyring.service_pair()[1].encode()
        socket.curve_server = True
        socket.zap_domain = b"cartpole"

    def _holder(self, frame: zmq.Frame) -> Holder | None:
        return self._refresh().get(str(frame["User-Id"]))

    def _refresh(self) -> dict[str, Holder]:
        holders = self._keyring.holders()
        self._shut_out |= bool(self._holders.keys() - holders.keys())
        self._holders = holders
        return holders

    async def _authenticate(self) -> None:
        while True:
            version, number, _, _, _, mechanism, *credentials = await self._zap.recv_multipart()
            key = z85.encode(credentials[0]) if mechanism == b"CURVE" else b""
            verdict = b"200" if key.decode() in self._refresh() else b"400"
            await self._zap.send_multipart([version, number, verdict, b"", key, b""])

    async def _watch_keys(self) -> None:
        """ZeroMQ checks a key only on connecting, so after a revocation all must reconnect."""
        while True:
            await asyncio.sleep(REVOCATION_CHECK)
            self._refresh()
            if self._shut_out:
                self._shut_out = False
                self._publisher.close()
            elif self._publisher.closed:
                with contextlib.suppress(OSError):  # the port may not be free just yet
                    self._publisher = self._bind(zmq.PUB, self.address.telemetry)


def open_endpoint(address: Address) -> Endpoint:
    return Endpoint(address) if address.port is None else KeyedEndpoint(address, Keyring())
