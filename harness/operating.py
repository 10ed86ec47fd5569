"""Giving orders to a loop in this process, with no service between."""

from controller.loop import orders
from controller.loop.dispatcher import Dispatcher
from controller.loop.loop import LOCAL


class Operator(Dispatcher):
    """A method for each order, whose keywords are the order's fields."""

    def tick(self):
        return self.loop.tick()

    def home(self, by=LOCAL):
        self.obey(orders.Routine(op="home"), by)

    def experiment(self, by=LOCAL):
        self.obey(orders.Routine(op="experiment"), by)

    def start(self, by=LOCAL, **fields):
        self.obey(orders.Start(**fields), by)

    def start_agent(self, task, **fields):
        self.start(agent=True, task=task, **fields)

    def act(self, u, tick):
        self.obey(orders.Act(u=u, tick=tick))

    def stop(self, by=LOCAL):
        self.obey(orders.Stop(), by)

    def reset(self, by=LOCAL):
        self.obey(orders.Reset(), by)

    def rollback(self, to=None, by=LOCAL):
        self.obey(orders.Rollback(to=to), by)

    def push(self, strength):
        self.obey(orders.Push(strength=strength))

    def move(self, x, by=LOCAL):
        self.obey(orders.Move(x=x), by)

    def set_model(self, rig):
        self.obey(orders.SetModel(rig=rig))
