"""A physical cart behind a serial port, as the loop sees it."""

from controller.loop.pilots.pilot import Pilot, Senses
from controller.plants.serial import homing
from controller.plants.serial.limits import drive_of
from controller.plants.serial.link import Link


class SerialPlant(Link):
    def home(self, senses: Senses) -> Pilot:
        return homing.home(self, senses)

    def measure(self, senses: Senses) -> Pilot:
        return homing.home(self, senses, measuring=True)

    def check(self, senses: Senses) -> Pilot | None:
        """A cart whose steps alone are counted may have been moved while it stood."""
        return None if drive_of(senses.rig).counts_the_cart else homing.check_count(self, senses)
