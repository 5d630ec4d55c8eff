"""Is B better than A? The unit of evidence is the clip, since frames of a clip are alike."""

from dataclasses import dataclass

from studio.common.words import counted
from studio.evaluation.clips import MIN_CLIPS, Clips
from studio.evaluation.gain import (
    Interval,
    Seeds,
    gains,
    outcome_of,
    permutation_p,
)
from studio.evaluation.result import EvalResult


@dataclass(frozen=True)
class Verdict:
    outcome: str
    """`better`, `worse`, `cannot tell` or `too few clips`."""
    delta: dict[str, Interval]
    p_value: float | None
    clips: int
    effective_clips: float
    sentence: str


def judge(a: EvalResult, b: EvalResult) -> Verdict:
    clips = Clips.of(a.matches)
    found = gains(Seeds.of([a], clips), Seeds.of([b], clips), clips)
    delta = {name: gain.interval for name, gain in found.items()}
    p_value = permutation_p([a], [b], clips) if clips.count >= MIN_CLIPS else None
    outcome = outcome_of(delta["AP"].value, [found["AP"].p_value, p_value], clips)
    sentence = _sentence(outcome, a, b, delta["AP"], clips.count)
    return Verdict(outcome, delta, p_value, clips.count, clips.effective, sentence)


def _sentence(outcome: str, a: EvalResult, b: EvalResult, gap: Interval, clips: int) -> str:
    matches = a.matches
    scope = (
        f"{matches.title}, {counted(len(matches.truth.samples), 'image')} "
        f"from {counted(clips, 'clip')}"
    )
    measured = f"{gap.value:+z.1f} points of AP"
    likely = f"95% interval {gap.low:+z.1f} to {gap.high:+z.1f}"
    if outcome == "too few clips":
        return (
            f"Too few clips to tell whether {b.name} is better than {a.name}: it scores "
            f"{measured} ({scope}), but a verdict needs {MIN_CLIPS} clips."
        )
    if outcome == "cannot tell":
        return (
            f"Cannot tell whether {b.name} is better than {a.name}: it scores {measured}, "
            f"which the choice of images could explain ({likely}; {scope})."
        )
    return f"{b.name} is {outcome} than {a.name}: it scores {measured} ({likely}; {scope})."
