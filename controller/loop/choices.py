"""Which policy each person means, on a rig that has several users and one active policy."""

from collections import defaultdict


class Choices:
    """Policies by their ids, and people by the names of their keys."""

    def __init__(self) -> None:
        self.served: str | None = None  # the service's own, for whoever has chosen none
        self.latest: dict[str, str] = {}
        self._ever: defaultdict[str, set[str]] = defaultdict(set)

    def choose(self, policy_id: str, by: str) -> None:
        """They deployed it, or named it."""
        self.latest[by] = policy_id
        self._ever[by].add(policy_id)

    def means(self, policy_id: str, by: str) -> bool:
        """Whether it is what they expect of a `start` that names no policy."""
        return policy_id == self.latest.get(by, self.served)

    def knows(self, policy_id: str, by: str) -> bool:
        return policy_id == self.served or policy_id in self._ever[by]
