"""A leaderboard as LaTeX tables, which need only the booktabs package."""

from collections.abc import Sequence
from pathlib import Path

from backends.common.files import write_text
from studio.evaluation.leaderboard import BASELINE, Leaderboard, Row, Spread
from studio.formats.destinations import check_file
from studio.reports.leaderboard import (
    COST_METHOD,
    MISSING,
    cost_cells,
    gain_text,
    is_timed,
    shown_metrics,
)

ESCAPES = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "&%$#_{}"},
        # After a line's end, these would be read as that command's options.
        **{sign: f"{{{sign}}}" for sign in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "×": r"$\times$",
        MISSING: "--",
    }
)
MATH_LETTERS = {
    "α": "alpha",
    "β": "beta",
    "γ": "gamma",
    "δ": "delta",
    "ε": "epsilon",
    "θ": "theta",
    "λ": "lambda",
    "μ": "mu",
    "σ": "sigma",
    "τ": "tau",
    "Δ": "Delta",
}
"""The Greek that methods' names often hold, which pdfLaTeX cannot set as text."""
MATH_ESCAPES = str.maketrans({letter: f"$\\{name}$" for letter, name in MATH_LETTERS.items()})
TITLES = {
    "AP": "AP",
    "AP50": "AP$_{50}$",
    "AP75": "AP$_{75}$",
    "AP_small": "AP$_S$",
    "AP_medium": "AP$_M$",
    "AP_large": "AP$_L$",
}
MARKS = {"better": r"$^\uparrow$", "worse": r"$^\downarrow$"}


def escaped(text: str) -> str:
    return " ".join(text.split()).translate(ESCAPES | MATH_ESCAPES)


def write_latex(board: Leaderboard, path: str | Path) -> None:
    """Write the table of scores, and the table of AP by class."""
    check_file(Path(path), "latex")
    tables = ["% Needs \\usepackage{booktabs}.\n", _scores(board), _classes(board)]
    write_text(Path(path), "\n".join(tables))


def _scores(board: Leaderboard) -> str:
    rows = board.rows
    columns = {
        "Method": [escaped(row.name) for row in rows],
        "Seeds": [str(len(row.runs)) for row in rows],
    }
    for name in shown_metrics(board):
        columns[TITLES[name]] = _with_best([row.metrics[name] for row in rows])
    columns[r"$\Delta$AP [95\%]"] = [_gain(row) for row in rows]
    for title, cells in cost_cells(board).items():
        columns[title] = [escaped(cell) for cell in cells]
    return _table(_caption(board), list(columns), list(zip(*columns.values(), strict=True)))


def _classes(board: Leaderboard) -> str:
    lines = [
        [escaped(name), *_with_best([row.per_class[name]["AP"] for row in board.rows])]
        for name in board.rows[0].per_class
    ]
    header = ["Class", *(escaped(row.name) for row in board.rows)]
    return _table(escaped(f"AP by class. {board.study.scope}"), header, lines)


def _caption(board: Leaderboard) -> str:
    settings = {row.name: "; ".join(row.settings) for row in board.rows}
    if len(set(settings.values())) == 1:
        settings = {"All rows": settings[board.rows[0].name]}
    facts = [
        board.method,
        *board.caveats,
        *(f"{name}: {words}." for name, words in settings.items() if words != "imported"),
    ]
    if is_timed(board):
        facts.append(COST_METHOD)
    sentences = [escaped(board.study.scope)]
    if any(len(row.runs) > 1 for row in board.rows):
        sentences.append(r"Mean $\pm$ standard deviation over seeds.")
    sentences.append(
        rf"$\uparrow$ better and $\downarrow$ worse than {escaped(board.rows[0].name)}."
    )
    return " ".join([*sentences, *map(escaped, facts)])


def _with_best(spreads: Sequence[Spread]) -> list[str]:
    """Format scores, with the highest in bold. Those that print the same are all bold."""
    best = max(round(spread.mean or 0, 1) for spread in spreads)
    cells = []
    for mean, sd in spreads:
        cell = "--" if mean is None else f"{mean:.1f}"
        if mean and round(mean, 1) == best:
            cell = rf"\textbf{{{cell}}}"
        cells.append(cell if sd is None else rf"{cell}{{\scriptsize$\pm${sd:.1f}}}")
    return cells


def _gain(row: Row) -> str:
    if row.verdict == BASELINE:
        return "--"
    value, interval = gain_text(row.delta["AP"]).split(" ", 1)
    return rf"${value}${MARKS.get(row.verdict, '')} {{\scriptsize${interval}$}}"


def _table(caption: str, header: list[str], lines: Sequence[Sequence[str]]) -> str:
    title, *body = (" & ".join(cells) + r" \\" for cells in (header, *lines))
    parts = [
        r"\begin{table*}[t]",
        r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
        rf"\caption{{{caption}}}",
        r"\smallskip",
        rf"\begin{{tabular}}{{l{'c' * (len(header) - 1)}}}",
        r"\toprule",
        title,
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table*}",
    ]
    return "\n".join(parts) + "\n"
