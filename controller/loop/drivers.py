"""Who drove a run, and for how many of its ticks."""

DRIVERS = ("policy", "agent", "fallback")  # the fallback is the policy, covering for a late agent


def driver_of(acting: str | None, in_agents_run: bool) -> str | None:
    """`acting` says whose command it was. In an agent's run, a policy acts only as the fallback."""
    return "fallback" if acting == "policy" and in_agents_run else acting


class DriverCount:
    """The ticks of one run, by driver."""

    def __init__(self) -> None:
        self.drivers = dict.fromkeys(DRIVERS, 0)
        self.overridden = 0  # those of them in which the guard braked instead of obeying

    def add(self, driver: str | None, braked: bool) -> None:
        if driver in self.drivers:
            self.drivers[driver] += 1
            self.overridden += braked

    def values(self) -> dict[str, object]:
        return {"drivers": dict(self.drivers), "overridden": self.overridden}


class PolicyCount:
    """The ticks of one run that each policy drove, since one can be swapped for another."""

    def __init__(self) -> None:
        self._by_id: dict[str, tuple[str | None, int]] = {}

    def add(self, acting: str | None, policy: str | None, name: str | None) -> None:
        if acting == "policy" and policy:
            _, ticks = self._by_id.get(policy, (name, 0))
            self._by_id[policy] = name, ticks + 1

    def values(self) -> list[dict[str, object]]:
        return [{"id": key, "name": name, "ticks": n} for key, (name, n) in self._by_id.items()]
