"""A pretended monitor, so that a test can put the page in any state at once."""

import json
import re

from controller.monitor import view
from harness.running import eventually
from tests.controller.recording.taping import Tape

RUNNING = {"mode": "running", "owner": "me", "driver": "policy", "drivers": {"policy": 9}}
FAULT = {
    "mode": "fault",
    "homed": False,
    "fault": "the belt came off",
    "remedy": "try `cartpole ports --watch`, then run `cartpole reset` and `cartpole home`",
}


class Pretence:
    """Gives the news of an idle rig, and holds every order unanswered."""

    def __init__(self, page, policy):
        tape = Tape(policy.rig)
        tape.give(policy)
        self._idle = view.frame(tape.run(1)[0].values() | {"previous_policy": "earlier"})
        timing = {"ticks": 1, "missed": 0, "late_p99_ms": 0, "compute_p99_ms": 0}
        self.status = {"plant": "simulated", "period": 0.02, "role": "operate", "holder": "me"}
        self.status |= {"timing": timing, "recorder": {"summary": ""}, "events": []}
        self.status |= {"policy": policy.id, "chosen_policy": policy.id, "policy_task": "balance"}
        self.status |= {"previous_policy": "earlier", "previous_policy_name": "a.policy"}
        self.news = {"clock": 0, "age": 0, "rig": view.geometry(policy.rig), "connections": 1}
        self.news |= {"status": self.status, "frames": [self._idle]}
        self.page, self.held, self.presses, self._asked = page, [], [], 0
        page.route(re.compile(r"/\w+\?.*at="), lambda route: self.held.append(route))
        page.route_web_socket(re.compile("/news"), self._connected)

    def show(self, times=8, **frame):
        """Sent once, it is drawn; eight times, answers have settled. The page's clock must run."""
        self.news["frames"], asked = [self._idle | frame], self._asked
        self.wait_for(lambda: self._asked > asked + times)

    def wait_for(self, condition):
        return eventually(lambda: self.page.wait_for_timeout(1) or condition())

    def order(self, op):
        """The page's next order, which must be of this kind."""
        self.wait_for(lambda: self.held)
        assert f"/{op}?" in self.held[0].request.url
        return self.held.pop(0)

    def _connected(self, socket):
        self.socket, self._rig_sent = socket, None
        socket.on_message(self._heard)

    def _heard(self, text):
        if text:
            self.presses.append(float(text))
            return
        self._asked += 1
        news = dict(self.news)
        if news["rig"] is self._rig_sent:
            del news["rig"]
        self._rig_sent = self.news["rig"]
        self.socket.send(json.dumps(news))
