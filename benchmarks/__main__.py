"""Every measure of speed, one after another. docs/reference/performance.md explains them."""

import subprocess
import sys

failed = []
for name in (
    "release",
    "steps",
    "environments",
    "learning",
    "lstdq",
    "lateness",
    "pages",
    "commands",
    "studies",
    "recordings",
):
    print(f"\n== {name}", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
        failed.append(name)
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
