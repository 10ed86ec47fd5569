from controller.cli.options import Json, Key, ServiceAddress
from controller.cli.output import report
from controller.client import Client


def command(address: ServiceAddress = None, key: Key = None, as_json: Json = False) -> None:
    """Find the ends of the track and the angle's zero, and centre the cart."""
    with Client(address, key) as client:
        status = client.home()
    report(status, as_json, "Homed.")
