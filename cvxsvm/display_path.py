"""How the path over C is shown."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction

from cvxsvm.display import describe_settings, problem_facts
from cvxsvm.svm.path import Change, Path, Piece
from cvxsvm.tables import Block, Table, blocks_of, count, show

MOST_PIECES, MOST_ROWS = 12, 12


@blocks_of.register
def _path_blocks(path: Path) -> list[Block]:
    problem, pieces = path.problem, path.pieces
    facts = dict(problem_facts(problem))
    facts["problem"] = "; ".join(["every C > 0", *describe_settings(problem)])
    facts["proof"] = "exact: every KKT condition holds on the whole of each piece"
    facts["breakpoints"] = _listed(path.breakpoints) or "none: w = 0 for every C"
    hard = path.hard_from
    facts["hard margin"] = "none exists" if hard is None else f"from C = {show(hard, 6)} on"

    shown = pieces if len(pieces) <= MOST_PIECES else (*pieces[:6], *pieces[-5:])
    blocks: list[Block] = [Table(list(facts.items())), _formulas(shown, problem.is_linear)]
    if not all(piece.b_unique for piece in shown):
        blocks.append("* On this piece an interval of b is optimal, and this is one b in it.")
    if len(shown) < len(pieces):
        blocks.append(f"These are the first and last of {count(len(pieces), 'piece')}.")
    elif len(problem.y) <= MOST_ROWS:
        alphas = [(i, *(piece.alpha[i] for piece in pieces)) for i in range(len(problem.y))]
        blocks.append(Table(alphas, ("α of row", *map(_interval, pieces))))
    changes: list[Change] = []
    for piece in shown:  # with an interval of b, where a row crosses depends on the choice
        changes += [*(piece.crossings if piece.b_unique else ()), *piece.changes_at_high]
    if changes:
        blocks.append(_changes(changes))
        blocks.append("Where α or b is not unique, the categories are those of these formulas.")
    return blocks


def _listed(values: Sequence[Fraction]) -> str:
    if len(values) <= MOST_PIECES:
        return ", ".join(show(C, 6) for C in values)
    return f"{len(values):,}, from {show(values[0], 8)} to {show(values[-1], 8)}"


def _interval(piece: Piece) -> str:
    if isinstance(piece.high, float):
        return f"C ≥ {show(piece.low, 6)}" if piece.low else "C > 0"
    start = f"{show(piece.low, 6)} ≤ " if piece.low else ""
    return f"{start}C ≤ {show(piece.high, 6)}"


def _formulas(pieces: Sequence[Piece], has_w: bool) -> Table:
    rows = []
    for piece in pieces:
        b = f"{piece.b}" if piece.b_unique else f"{piece.b} *"
        rows.append([_interval(piece), piece.w, b] if has_w else [_interval(piece), b])
    return Table(rows, ("piece", "w", "b") if has_w else ("piece", "b"))


def _changes(changes: Sequence[Change]) -> Table:
    alike = defaultdict(list)
    for C, row, before, after in changes:
        alike[C, before.value, after.value].append(row)
    lines = [(show(C, 6), show(rows), before, after) for (C, before, after), rows in alike.items()]
    if len(lines) > 40:
        lines = [*lines[:40], ("…",) * 4]
    return Table(lines, ("at C", "rows", "go from", "to"))
