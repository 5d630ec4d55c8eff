"""A leaderboard as LaTeX tables, which need only the booktabs package."""

import unicodedata
from collections.abc import Iterator, Sequence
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
from studio.reports.names import name_lines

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
        '"': "''",
        "×": r"$\times$",
        "±": r"$\pm$",
        "−": "$-$",
        "→": r"$\rightarrow$",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        "°": r"$^\circ$",
        "²": "$^2$",
        "³": "$^3$",
        "†": r"\dag{}",
        MISSING: "--",
    }
)
GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
"""Methods' names often hold these, which pdfLaTeX sets only as mathematics."""
OTHER_LETTERS = "‘’“”—…ßæÆœŒøØłŁı¡¿"
LAST_LATIN = "\u017f"
ACCENTS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
"""Those that LaTeX's default font encoding can put on a letter."""
OTHER_SCRIPTS = r"""% pdfLaTeX shows a letter of another script by its number.
\providecommand{\nadirletter}[2]{\ifdefined\Umathchar#1\else{\tiny U+#2}\allowbreak\fi}
"""
TITLES = {
    "AP": "AP",
    "AP50": "AP$_{50}$",
    "AP75": "AP$_{75}$",
    "AP_small": "AP$_S$",
    "AP_medium": "AP$_M$",
    "AP_large": "AP$_L$",
}
MOST_COLUMNS = 7
NAME_LETTERS = 22
TITLE_LETTERS = 12
"""The letters on a line of a row's name, and of a column's title."""
MOST_LINES = 50
MARKS = {"better": r"$^\uparrow$", "worse": r"$^\downarrow$"}


def escaped(text: str) -> str:
    """Turn users' text into LaTeX that shows it, and that pdfLaTeX compiles."""
    composed = unicodedata.normalize("NFC", " ".join(text.split()))
    return "".join(map(_escaped_letter, composed))


def _escaped_letter(letter: str) -> str:
    if ord(letter) in ESCAPES:
        return letter.translate(ESCAPES)
    base, *marks = list(unicodedata.normalize("NFD", letter))
    is_latin = base.isascii() and len(marks) <= 1 and set(marks) <= set(ACCENTS)
    if (is_latin and letter.isprintable() and letter <= LAST_LATIN) or letter in OTHER_LETTERS:
        return letter
    words = unicodedata.name(letter, "").replace("LAMDA", "LAMBDA").split()
    if words[:1] == ["GREEK"] and len(words) == 4:
        name = words[-1].lower() if words[1] == "SMALL" else words[-1].capitalize()
        if name in GREEK.split():
            return f"$\\{name}$"
    return f"\\nadirletter{{{letter}}}{{{ord(letter):04X}}}" if letter.isprintable() else ""


def write_latex(board: Leaderboard, path: str | Path) -> None:
    """Write the table of scores, and the table of AP by class."""
    check_file(Path(path), "latex")
    tables = "\n".join([_scores(board), *_classes(board)])
    definitions = OTHER_SCRIPTS if r"\nadirletter" in tables else ""
    write_text(Path(path), f"% Needs \\usepackage{{booktabs}}.\n{definitions}\n{tables}")


def _scores(board: Leaderboard) -> str:
    rows = board.rows
    columns = {
        "Method": [_wrapped(row.name, NAME_LETTERS, "t") for row in rows],
        "Seeds": [str(len(row.runs)) for row in rows],
    }
    for name in shown_metrics(board):
        if name not in _moved_sizes(board):
            columns[TITLES[name]] = _with_best([row.metrics[name] for row in rows])
    columns[r"$\Delta$AP [95\%]"] = [_gain(row) for row in rows]
    for title, cells in cost_cells(board).items():
        columns[title] = [escaped(cell) for cell in cells]
    return _table(_caption(board), list(columns), list(zip(*columns.values(), strict=True)))


def _moved_sizes(board: Leaderboard) -> list[str]:
    """List the sizes that go with the classes, as a page has no room for them beside costs."""
    return [name for name in shown_metrics(board) if name.startswith("AP_") and cost_cells(board)]


def _classes(board: Leaderboard) -> Iterator[str]:
    """Give AP by class in as many tables as it takes to fit the page."""
    rows = board.rows
    sizes = _moved_sizes(board)
    lines = [(TITLES[size], _with_best([row.metrics[size] for row in rows])) for size in sizes]
    for name in rows[0].per_class:
        cells = _with_best([row.per_class[name]["AP"] for row in rows])
        lines.append((_wrapped(name, NAME_LETTERS, "t"), cells))
    titles = [_wrapped(row.name, TITLE_LETTERS, "b") for row in rows]
    caption = escaped(f"AP by {'size and ' if sizes else ''}class. {board.study.scope}")
    for columns in _parts(len(rows), MOST_COLUMNS):
        for part in _parts(len(lines), MOST_LINES):
            body = [[name, *cells[columns]] for name, cells in lines[part]]
            yield _table(caption, ["", *titles[columns]], body)


def _wrapped(name: str, letters: int, anchor: str) -> str:
    """Break a long name into lines, with the top (`t`) or bottom (`b`) one level with its row."""
    # A letter of another script, or its number, is several times as wide as a Latin one.
    room = letters // 4 if r"\nadirletter" in escaped(name) else letters
    lines = [escaped(line) for line in name_lines(name, room)]
    if len(lines) < 2:
        return escaped(name)
    stacked = r"\\".join(lines)
    side = "l" if anchor == "t" else "c"
    return rf"\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}{stacked}\end{{tabular}}"


def _parts(count: int, most: int) -> list[slice]:
    return [slice(start, start + most) for start in range(0, count, most)]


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
