"""Many runs as one table: a row for each set of seeds, each judged against the first."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean, stdev
from typing import Any, NamedTuple

from studio.common.words import counted
from studio.evaluation.clips import ALPHA, MIN_CLIPS, Clips
from studio.evaluation.columns import Flags
from studio.evaluation.fairness import differences
from studio.evaluation.gain import (
    Interval,
    Seeds,
    gains,
    holm,
    outcome_of,
    permutation_p,
)
from studio.evaluation.result import EvalResult
from studio.evaluation.study import Study
from studio.evaluation.summary import attribute_scores, scope_of

BASELINE = "baseline"
COSTS = ("parameters", "GFLOPs", "latency_ms")
CLIPS_FOR_RARE_SWAPS = 10
"""Fewer clips can be swapped in too few ways for any outcome to be as rare as Holm's rule asks."""


class Spread(NamedTuple):
    """A score over seeds, in percent. One seed has no deviation."""

    mean: float | None
    sd: float | None

    @classmethod
    def of(cls, scores: Sequence[float | None]) -> "Spread":
        known = [score for score in scores if score is not None]
        if not known:
            return cls(None, None)
        return cls(round(fmean(known), 4), round(stdev(known), 4) if len(known) > 1 else None)


@dataclass(frozen=True)
class Row:
    name: str
    runs: list[EvalResult]
    delta: dict[str, Interval]
    """The gain over the baseline."""
    verdict: str = BASELINE
    """Or `better`, `worse`, `cannot tell` or `too few clips`."""
    verdict_about: str | None = None
    """`method`, or `weights` if this row or the baseline has one seed."""
    p_value: float | None = None
    p_holm: float | None = None
    p_permutation: float | None = None
    """Found only where `p_value` is small enough for it to matter."""
    costs: Mapping[str, float | None] = field(default_factory=dict)

    @cached_property
    def metrics(self) -> dict[str, Spread]:
        return _spreads([run.metrics | run.ap_by_size for run in self.runs])

    @cached_property
    def per_class(self) -> dict[str, dict[str, Spread]]:
        seeds = [run.ap_by_class for run in self.runs]
        return {name: _spreads([seed[name] for seed in seeds]) for name in seeds[0]}

    def ap_on(self, images: Flags) -> Spread:
        return Spread.of([run.scene_precision(images)["AP"] for run in self.runs])

    @property
    def typical(self) -> EvalResult:
        return middle_seed(self.runs)

    @property
    def repeats_a_seed(self) -> bool:
        """Whether two runs that find something score the very same, as copies of one do."""
        scores = [tuple(run.metrics.values()) for run in self.runs if run.metrics["AP"]]
        return len(set(scores)) < len(scores)

    @property
    def has_unconfirmed_gain(self) -> bool:
        """Whether the interval excludes zero, yet the verdict's stricter tests do not agree."""
        gain = self.delta["AP"]
        return self.verdict == "cannot tell" and not gain.low <= 0 <= gain.high

    @property
    def settings(self) -> list[str]:
        """In words. Seeds should share one entry."""
        return list(dict.fromkeys(run.settings_in_words for run in self.runs))

    @property
    def summary(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "seeds": len(self.runs),
            "metrics": _as_dicts(self.metrics),
            "delta": _as_dicts(self.delta),
            "verdict": self.verdict,
            "verdict_about": self.verdict_about,
            "p_value": self.p_value,
            "p_holm": self.p_holm,
            "p_permutation": self.p_permutation,
            **{name: self.costs.get(name) for name in COSTS},
            "per_class": {name: _as_dicts(scores) for name, scores in self.per_class.items()},
            "runs": [
                {"name": run.name, "metrics": run.metrics | run.ap_by_size, **run.settings}
                for run in self.runs
            ],
        }


@dataclass(frozen=True)
class Leaderboard:
    study: Study
    """Every run. Its `pair` looks into any two."""
    rows: list[Row]
    clips: Clips

    @property
    def runs_by_row(self) -> dict[str, list[EvalResult]]:
        return {row.name: row.runs for row in self.rows}

    @property
    def summary(self) -> dict[str, Any]:
        """What `nadir table --json` prints."""
        scope = scope_of(self.study)
        return scope | {
            "notes": [*self.caveats, *said_once(scope["notes"], self.runs_by_row)],
            "clips": self.clips.count,
            "effective_clips": round(self.clips.effective, 2),
            "unfair": self.unfair,
            "pairing": self.pairing,
            "rows": [row.summary for row in self.rows],
            "by_attribute": attribute_scores(self.study),
        }

    @property
    def sentence(self) -> str:
        """The table's finding."""
        baseline = self.rows[0].name
        if len(self.rows) == 1:
            return f"{baseline} has no other row to be compared with."
        if self.clips.count < MIN_CLIPS:
            return f"Too few clips to tell any row from {baseline}: a verdict needs {MIN_CLIPS}."
        findings = []
        for verdict in ("better", "worse"):
            if names := [row.name for row in self.rows if row.verdict == verdict]:
                findings.append(f"{verdict.capitalize()} than {baseline}: {', '.join(names)}.")
        return " ".join(findings) or f"No row can be told from {baseline}."

    @property
    def method(self) -> str:
        """How the intervals and verdicts were found, for a caption."""
        seeds = " and of seeds" if any(len(row.runs) > 1 for row in self.rows) else ""
        return (
            f"Each 95% interval covers the choice of images "
            f"({counted(self.clips.count, 'clip')}){seeds}. Verdicts are corrected for "
            f"{counted(len(self.rows) - 1, 'comparison')} with the baseline (Holm, 5%)."
        )

    @property
    def caveats(self) -> list[str]:
        """What limits the verdicts."""
        found = []
        if names := [row.name for row in self.rows if row.verdict_about == "weights"]:
            found.append(
                "With one seed on a side, a verdict is about those weights and not about the "
                f"method: {', '.join(names)}."
            )
        if names := [row.name for row in self.rows if row.has_unconfirmed_gain]:
            found.append(
                "An interval that excludes zero is not enough for a verdict, which must also pass "
                f"a permutation test and the correction: {', '.join(names)}."
            )
        if names := [row.name for row in self.rows if row.repeats_a_seed]:
            found.append(
                "Two runs of a row score exactly the same, so they may share a seed and make its "
                f"interval too narrow: {', '.join(names)}."
            )
        for row in self.rows:
            if len(row.settings) > 1:
                found.append(f"The seeds of {row.name} differ: {'; '.join(row.settings)}.")
        return found

    @cached_property
    def unfair(self) -> list[str]:
        """What else differs between a row and the baseline, in any of their seeds."""
        baseline = replace(self.rows[0].runs[0], name=self.rows[0].name)
        others = (replace(run, name=row.name) for row in self.rows[1:] for run in row.runs)
        return list(dict.fromkeys(fact for run in others for fact in differences(baseline, run)))

    @property
    def pairing(self) -> list[str]:
        """How classes were paired, said once for all the runs that agree."""
        alike = defaultdict(list)
        for run in self.study.models:
            alike[run.pairing.removeprefix(f"{run.predictions.name}: ")].append(run.name)
        return [
            f"{'Every run' if len(alike) == 1 else ', '.join(names)}: {words}"
            for words, names in alike.items()
        ]


def said_once(notes: Sequence[str], rows: Mapping[str, Sequence[EvalResult]]) -> list[str]:
    """Make one note of those that say the same of every run, or of all runs of some rows."""
    members = {row: {run.name for run in runs} for row, runs in rows.items()}
    names = sorted(set().union(*members.values()), key=len, reverse=True)
    subjects: dict[str, list[str]] = defaultdict(list)
    for note in dict.fromkeys(notes):
        name = next((name for name in names if note.startswith(f"{name} ")), "")
        subjects[note.removeprefix(name)].append(name)
    return [name + fact for fact, own in subjects.items() for name in _by_rows(own, members)]


def _by_rows(names: list[str], members: Mapping[str, set[str]]) -> list[str]:
    """Name some runs by their rows, where they are all of a row's seeds."""
    rows = [row for row, own in members.items() if own <= set(names)]
    covered = {name for row in rows for name in members[row]}
    if len(covered) < 2:
        return names
    if len(rows) == len(members):
        return ["Every run"]
    return [f"Every run of {', '.join(rows)}", *(name for name in names if name not in covered)]


def middle_seed(runs: Sequence[EvalResult]) -> EvalResult:
    """Pick the run that stands for its fellows: the middle one by AP, or the lower of two."""
    ranked = sorted(runs, key=lambda run: run.metrics["AP"] or 0)
    return ranked[(len(ranked) - 1) // 2]


def rank_rows(study: Study, row_names: Sequence[str]) -> Leaderboard:
    """Group a study's runs into the rows named for each, and judge each against the first."""
    groups = defaultdict(list)
    for name, run in zip(row_names, study.models, strict=True):
        groups[name].append(run)
    clips = Clips.of(study.models[0].matches)
    first, *others = groups
    baseline = Seeds.of(groups[first], clips)
    rows = [_tested(name, groups[name], groups[first], baseline, clips) for name in others]
    adjusted = holm([_to_be_corrected(row, clips) for row in rows])
    judged = [
        replace(
            row,
            p_holm=p_holm,
            verdict=outcome_of(row.delta["AP"].value, [p_holm, row.p_permutation], clips),
        )
        for row, p_holm in zip(rows, adjusted, strict=True)
    ]
    no_gain = dict.fromkeys(baseline.by_seed, Interval(0.0, 0.0, 0.0))
    return Leaderboard(study, [Row(first, groups[first], no_gain), *judged], clips)


def _tested(
    name: str, runs: list[EvalResult], baseline: list[EvalResult], scores: Seeds, clips: Clips
) -> Row:
    """Test one row against the baseline's runs and `scores`, as if it were the only one."""
    found = gains(scores, Seeds.of(runs, clips), clips)
    # Intervals alone are overconfident on few, unequal clips, so a permutation test must agree.
    may_be_real = found["AP"].p_value <= ALPHA and clips.count >= MIN_CLIPS
    return Row(
        name,
        runs,
        delta={metric: gain.interval for metric, gain in found.items()},
        verdict_about="method" if min(len(runs), len(baseline)) > 1 else "weights",
        p_value=found["AP"].p_value,
        p_permutation=permutation_p(baseline, runs, clips) if may_be_real else None,
    )


def _to_be_corrected(row: Row, clips: Clips) -> float:
    assert row.p_value is not None
    if row.p_permutation is None or clips.count < CLIPS_FOR_RARE_SWAPS:
        return row.p_value
    return max(row.p_value, row.p_permutation)


def _spreads(seeds: list[dict[str, float | None]]) -> dict[str, Spread]:
    return {name: Spread.of([seed[name] for seed in seeds]) for name in seeds[0]}


def _as_dicts(values: Mapping[str, Spread | Interval]) -> dict[str, dict[str, float | None]]:
    return {name: value._asdict() for name, value in values.items()}
