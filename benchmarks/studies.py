"""Every study with 20 seeds on every core: its verdicts, and the time that it all takes."""

import json
import os
import subprocess
import sys
import tempfile
import time


def main():
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "controller", "study", "all", "-o", folder, "--json"]
        began, used = time.perf_counter(), sum(os.times()[2:4])
        done = subprocess.run(command, check=True, capture_output=True)
        wall, cpu = time.perf_counter() - began, sum(os.times()[2:4]) - used
    for name, study in json.loads(done.stdout)["studies"].items():
        for claim in study["claims"]:
            print(f"{name}, {claim['source']}: {claim['published']}")
            print(f"    {claim['verdict']}: {claim['ours']}")
    print(f"study all: {wall:.0f} s, and {cpu:.0f} s of CPU")


if __name__ == "__main__":
    main()
