"""Every measure of speed, one after another. docs/performance.md explains them."""

import subprocess
import sys

for name in (
    "release",
    "steps",
    "learning",
    "lstdq",
    "lateness",
    "pages",
    "commands",
    "studies",
    "recordings",
):
    print(f"\n== {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
