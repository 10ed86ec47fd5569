"""The file that admits a client to a service on tcp://."""

import json
import re
from pathlib import Path
from typing import NamedTuple

MAX_BYTES = 10_000


class ClientKey(NamedTuple):
    """What a key file holds. Keys are in ZeroMQ's Z85 text."""

    public: str
    secret: str
    service: str


def load_key(path: str | Path) -> ClientKey:
    try:
        with Path(path).open("rb") as file:
            values = json.loads(file.read(MAX_BYTES))
        key = ClientKey(*(values[field] for field in ClientKey._fields))
        if all(re.fullmatch(r"[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}", part) for part in key):
            return key
    except OSError as error:
        raise ValueError(f"cannot read the key file {path}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError, RecursionError):
        pass
    raise ValueError(f"{path} is not a key file; make one at the rig with `cartpole keys new NAME`")
