"""Orders that are held up between the page and the monitor, with a real service behind it."""

import asyncio
import time

import aiohttp
from yarl import URL


def test_a_press_of_stop_ends_what_was_ordered_before_it_and_nothing_later(
    monitor, service, trained
):
    url = URL(monitor("--address", service.address))

    async def visit():
        async with aiohttp.ClientSession() as session:

            async def post(op, at):
                address = url.with_path(op, keep_query=True).update_query(at=repr(at))
                async with session.post(address) as response:
                    return await response.json()

            def mode():
                return service.client.status()["mode"]

            # A press from long before this run.
            service.run(trained())
            assert (await post("stop", time.monotonic() - 1000))["later_run"]
            assert mode() == "running"

            # A press during it, which is held up, and comes by the socket.
            pressed = time.monotonic()
            await asyncio.sleep(1.1)
            async with session.ws_connect(url.with_path("news", keep_query=True)) as socket:
                await socket.send_str(repr(pressed))
                assert await socket.receive_json() == {"pressed": pressed, "later_run": False}
            assert mode() == "idle"

            # A copy of a confirmed press, hard on the heels of the next start.
            await post("stop", pressed := time.monotonic())
            service.client.start()
            await post("stop", pressed)
            assert mode() != "idle"

            # A start that was clicked before the press, although it began after it.
            await post("stop", time.monotonic())
            clicked = time.monotonic()
            await asyncio.sleep(1.1)
            await post("start", clicked)
            assert mode() != "idle"
            await post("stop", clicked + 0.001)
            assert mode() == "idle"

            # A start that STOP overtook, and one that is merely old.
            await post("stop", pressed := time.monotonic() + 100)  # so never too late to judge
            assert "STOP was pressed" in (await post("start", pressed - 0.1))["error"]
            assert "held up" in (await post("start", time.monotonic() - 10))["error"]
            assert mode() == "idle"

            # A frozen loop confirms nothing.
            service.client.start()
            service.loop_process.suspend()
            pressed = time.monotonic()
            await asyncio.sleep(1.1)
            answer = asyncio.create_task(post("stop", pressed))
            confirmed, _ = await asyncio.wait([answer], timeout=0.5)
            service.loop_process.resume()
            assert not confirmed
            assert not (await answer)["later_run"]

    asyncio.run(visit())
