"""Which recording is meant, when `recordings get` is given no name."""

import time

from controller.client import Client

NAMING = 10.0  # s to wait for the file of a run that has just begun


def last_run(client: Client) -> str:
    """The file of the asker's own last run. A key that may only watch is given anyone's."""
    deadline = time.monotonic() + NAMING
    while run := (status := client.status())["last_recorded"]:
        if run["file"]:
            return str(run["file"])
        if run["problem"] or time.monotonic() > deadline:
            raise RuntimeError(
                f"{'the' if status['role'] == 'watch' else 'your'} last run was not recorded: "
                f"{run['problem'] or 'the disk is too slow'}. "
                "For an earlier one, give its name from `cartpole recordings list`"
            )
        time.sleep(0.1)
    if not (recordings := client.request("recordings")["recordings"]):
        raise RuntimeError("the service has no recordings yet; it makes one of each run")
    for entry in reversed(recordings):  # the asker has made no run since the service began
        if status["role"] == "watch" or entry["owner"] == status["holder"]:
            return str(entry["name"])
    raise RuntimeError(
        f"none of the recordings is of a run by {status['holder']}; to fetch somebody else's, "
        "give its name from `cartpole recordings list`"
    )
