"""What to do about a training run that fell short: only remedies that can change its result."""

from typing import Any

from policies.algorithms.learner import Job, make_job
from policies.algorithms.rounds import ROUNDS
from sim import feasibility

AMPLE_SECONDS = 120  # of exploring: more adds little
AMPLE_TRAINING = 3  # times the default number of episodes: more adds little


def remedies(job: Job[Any], diverged: bool = False, lost_the_best: bool = False) -> list[str]:
    """`lost_the_best`: the last checkpoint was kept, and an earlier one did better."""
    found = feasibility.hindrances(job.rig)
    if lost_the_best:
        found.append("an earlier checkpoint did better, so leave out --keep last")
    if diverged:
        has_alpha = hasattr(job.settings, "alpha")
        found.append("the weights diverged" + (", so try a smaller alpha" if has_alpha else ""))
    has_a_cause = bool(found)
    if job.task == "swing-up":
        found += feasibility.swing_hindrances(job.rig)
        has_a_cause |= feasibility.rise_time(job.rig) > feasibility.rise_allowed(job.rig)
    defaults = make_job(job.algorithm, job.rig, task=job.task).settings
    if job.settings != defaults:
        found.append("try the default settings, with no --set or --preset, if you have not")
    if job.logs:
        return found + _for_recordings(job)
    return found if has_a_cause else [*found, _for_no_known_cause(job, defaults)]


def _for_recordings(job: Job[Any]) -> list[str]:
    from policies.algorithms.lspi.motion import motion_of  # which loads much of scipy

    found = [
        "the score comes from simulating the rig file, so if that is far from the machine, mend it "
        "with `cartpole identify` and train again with --rig"
    ]
    seconds = job.rig.loop.period * len(motion_of(job.logs, job.rig).u)
    if seconds < 0.8 * AMPLE_SECONDS:
        found.append(
            f"or record longer: {seconds:.0f} s could be used, and `cartpole start --explore "
            f"--seconds {AMPLE_SECONDS}` gives plenty"
        )
    return found


def _for_no_known_cause(job: Job[Any], defaults: Any) -> str:
    if job.task == "crane":
        return "try --set effort=0.3, which pushes harder against friction"
    if job.algorithm in ("lqr", "lspi"):  # they solve for the answer, so a seed changes little
        return "try q-learning, which trains with this rig's friction and the limit of its motor"
    swinging = job.task == "swing-up"
    tries = ["try lqr, which pumps the pole up" if swinging else "try lspi", "another --seed"]
    if hasattr(defaults, "episodes"):
        ample = AMPLE_TRAINING * (defaults.episodes or sum(ROUNDS))
        if (job.settings.episodes or 0) < ample:
            tries.append(f"train longer with --set episodes={ample}")
    return "; or ".join(tries)
