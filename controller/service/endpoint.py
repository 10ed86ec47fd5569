"""One address of the service: a socket for requests, one for telemetry, and who may use them."""

import asyncio
import contextlib
import os
import socket as network
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any

import filelock
import msgpack
import zmq
import zmq.asyncio
from zmq.utils import z85

from controller import loopback
from controller.address import Address
from controller.key_file import ClientKey
from controller.loop.loop import LOCAL
from controller.service import messages
from controller.service.keys import Holder, Keyring, new_pair
from controller.service.tethers import Send
from sim.files.storage import write_whole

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
            self._listen()
            self._router.router_mandatory = True  # sending to a client that has gone then fails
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
        path = Path(self.address.place)
        if not path.parent.is_dir():
            raise ValueError(f"cannot listen at {self.address}: there is no folder {path.parent}")
        self._lock(beside=path)
        for file in (path, Path(self.address.telemetry.place)):
            if file.exists() and not file.is_socket():  # binding would delete it
                raise ValueError(f"cannot listen at {self.address}: {file} is in the way")
            self._cleanup.callback(file.unlink, missing_ok=True)

    def _lock(self, beside: Path) -> None:
        """A second service would bind too, and steal `stop`."""
        try:
            self._cleanup.enter_context(filelock.FileLock(f"{beside}.lock", blocking=False))
        except filelock.Timeout:
            raise RuntimeError(
                f"a service is already running at {self.address}; use it, or choose another "
                "--address"
            ) from None

    def _listen(self) -> None:
        self._router = self._bind(zmq.ROUTER, self.address)
        self._publisher = self._bind(zmq.PUB, self.address.telemetry)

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
        envelope = 1 + next((n for n, frame in enumerate(frames[:-1]) if not len(frame)), 0)
        send = partial(self._send, [frame.bytes for frame in frames[:envelope]])
        body = [frame.buffer for frame in frames[envelope:]]
        await send(await answer(self.telemetry, body, holder, send))

    async def _send(self, envelope: list[bytes], reply: dict[str, Any]) -> bool:
        """Whether the client is still connected. One that does not read loses the reply."""
        try:
            await self._router.send_multipart([*envelope, msgpack.packb(reply)], zmq.NOBLOCK)
        except zmq.ZMQError as error:
            return error.errno != zmq.EHOSTUNREACH
        return True


class CurveEndpoint(Endpoint):
    """On tcp://. Only the holders of known keys get replies or telemetry."""

    def __init__(self, address: Address, secret: str, holders: dict[str, Holder]) -> None:
        self._secret, self._holders = secret, holders
        super().__init__(address)

    async def serve(self, answer: Answer) -> None:
        await asyncio.gather(super().serve(answer), self._authenticate())

    def _prepare(self) -> None:
        # With no handler bound here first, ZeroMQ would admit any key (RFC 27).
        self._zap = self._context.socket(zmq.REP)
        self._zap.bind("inproc://zeromq.zap.01")

    def _secure(self, socket: zmq.asyncio.Socket) -> None:
        socket.curve_secretkey = self._secret.encode()
        socket.curve_server = True
        socket.zap_domain = b"cartpole"

    def _holder(self, frame: zmq.Frame) -> Holder | None:
        return self._admitted().get(str(frame["User-Id"]))

    def _admitted(self) -> dict[str, Holder]:
        """By public key."""
        return self._holders

    async def _authenticate(self) -> None:
        while True:
            version, number, _, _, _, mechanism, *credentials = await self._zap.recv_multipart()
            key = z85.encode(credentials[0]) if mechanism == b"CURVE" else b""
            verdict = b"200" if key.decode() in self._admitted() else b"400"
            await self._zap.send_multipart([version, number, verdict, b"", key, b""])


class KeyedEndpoint(CurveEndpoint):
    """A tcp:// address, for whoever is on the keyring at the moment."""

    def __init__(self, address: Address, keyring: Keyring) -> None:
        self._keyring = keyring
        self._shut_out = False  # a key was revoked, and its subscription may be live
        super().__init__(address, keyring.service_pair()[1], keyring.holders())

    async def serve(self, answer: Answer) -> None:
        await asyncio.gather(super().serve(answer), self._watch_keys())

    def _admitted(self) -> dict[str, Holder]:
        holders = self._keyring.holders()
        self._shut_out |= bool(self._holders.keys() - holders.keys())
        self._holders = holders
        return holders

    async def _watch_keys(self) -> None:
        """ZeroMQ checks a key only on connecting, so after a revocation all must reconnect."""
        while True:
            await asyncio.sleep(REVOCATION_CHECK)
            self._admitted()
            if self._shut_out:
                self._shut_out = False
                self._publisher.close()
            elif self._publisher.closed:
                with contextlib.suppress(OSError):  # the port may not be free just yet
                    self._publisher = self._bind(zmq.PUB, self.address.telemetry)


class LoopbackEndpoint(CurveEndpoint):
    """An ipc:// address where ZeroMQ has none: see `controller.loopback`."""

    def __init__(self, address: Address) -> None:
        service, client = new_pair(), new_pair()
        self._key = ClientKey(**client, service=service["public"])
        super().__init__(address, service["secret"], {client["public"]: Holder(LOCAL, "operate")})

    def _prepare(self) -> None:
        self._lock(beside=loopback.invitation_file(self.address.place))
        super()._prepare()

    def _listen(self) -> None:
        any_port = Address(loopback.HOST, 0)
        self._router = self._bind(zmq.ROUTER, any_port)
        self._publisher = self._bind(zmq.PUB, any_port)
        invitation = loopback.Invitation(_port(self._router), _port(self._publisher), self._key)
        self.telemetry = str(Address(loopback.HOST, invitation.telemetry_port))
        file = loopback.invitation_file(self.address.place)
        write_whole(file, invitation.encoded())
        self._cleanup.callback(_withdraw, file)


def _withdraw(invitation: Path) -> None:
    with contextlib.suppress(OSError):  # on Windows, while a client is reading it
        invitation.unlink()


def _port(socket: zmq.asyncio.Socket) -> int:
    return int(socket.get_string(zmq.LAST_ENDPOINT).rpartition(":")[2])


def open_endpoint(address: Address) -> Endpoint:
    if address.port is not None:
        return KeyedEndpoint(address, Keyring())
    return LoopbackEndpoint(address) if address.on_loopback else Endpoint(address)
