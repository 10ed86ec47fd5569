"""The rest of the fault matrix: mishaps that befall a rig before its run."""

import argparse
import random
import re
import tempfile
from pathlib import Path

from joblib import Parallel, delayed

import policies
from harness.blows import BLOWS
from harness.driving import wired
from harness.random_rigs import random_build
from sim.rig import Rig

SHIPPED = ("pendule-pi", "quanser-ip02", "nema17")


def trials(rig: Rig, names: list[str], tries: int) -> list[tuple[str, float, str, str]]:
    policy, found = policies.train("q-learning", rig, task="swing-up", seed=0), []
    for name in names:
        trial, _, kinds = BLOWS[name]
        for n in range(tries if rig.motor.kind in kinds else 0):
            with tempfile.TemporaryDirectory() as folder:
                rng = random.Random(f"{rig.name} {name} {n}")
                found.append((name, *trial(rig, policy, Path(folder), rng), rig.name))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--builds", type=int, default=12, help="beside the shipped rigs")
    parser.add_argument("--first", type=int, default=0, help="the first build's seed")
    parser.add_argument("--only", nargs="+", choices=BLOWS, default=list(BLOWS))
    parser.add_argument("--tries", type=int, default=1, help="of each mishap, on each rig")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.builds)
    builds = [random_build(random.Random(n)).changed({"name": f"build {n}"}) for n in seeds]
    work = (
        delayed(trials)(rig, options.only, options.tries) for rig in [*map(wired, SHIPPED), *builds]
    )
    done = [row for rows in Parallel(n_jobs=-1)(work) for row in rows]
    for name in options.only:
        rows = [row[1:] for row in done if row[0] == name]
        others = [row for row in rows if not re.search(BLOWS[name][1], row[1])]
        blow, _, where = max(rows)
        print(
            f"{name:40} {blow:.2f} m/s ({where}); named in {len(rows) - len(others)} of {len(rows)}"
        )
        for _, message, where in others:
            print(f"    {where}: {message[:120]}")


if __name__ == "__main__":
    main()
