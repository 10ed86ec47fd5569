"""The ways in which the controller says no."""


class Refused(RuntimeError):
    """The service did not do what was asked."""


class BadRequest(Refused, ValueError):
    """The request itself was wrong."""


class Unreachable(ConnectionError):
    """No service answered."""


class Fault(RuntimeError):
    """Something is wrong with the plant. The motor stays off until `reset`."""

    def __init__(self, cause: str, remedy: str, recovery: str = "") -> None:
        """`recovery` follows the remedy, with what to ask of a service that is still running."""
        super().__init__(f"{cause}; {remedy}{recovery}")
        self.cause, self.remedy, self.recovery = cause, remedy, recovery
