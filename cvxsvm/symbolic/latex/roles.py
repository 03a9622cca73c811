"""Infer what each symbol is from its use: first its shape, then if it is data or a variable."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from cvxsvm.core.text import GREEK
from cvxsvm.symbolic.formula import (
    FEATURES,
    LABEL,
    MORE_ROWS,
    POSITIVE,
    REAL,
    ROWS,
    VARIABLE,
    Formula,
    M,
    Symbol,
    Term,
    X,
    kind_of,
    size,
)
from cvxsvm.symbolic.latex.definitions import FEATURE_MAPS, KERNELS, kernels_in
from cvxsvm.symbolic.latex.tokens import NAME, SUM, Token, Tokens, shape

USUAL_VECTORS = "w", "W", "omega", "theta"
FUNCTIONS = "f", "g", "h", "l", "F", "H", "J", "L", "U", "V"  # where a bracket follows
USUAL_ROWS = "y", "t", "xi", "zeta", "alpha"
SIZES = {"m": M, "n": M, "N": M, "l": M, "m′": size(MORE_ROWS[0])}


def stem(name: str) -> str:
    return re.split("[_*′]", name)[0]


def is_greek(name: str) -> bool:
    return stem(name) in (*GREEK, "lam")


def has_square(tokens: Tokens) -> bool:
    """Whether it seems to hold ‖w‖², in some spelling or under a macro that is not defined."""
    found = re.finditer(r"(?=(\|\??a\||a[T*]\??a|\?ap))", shape(tokens))
    return any(not any(t.letters for t in tokens[run.start(1) : run.end(1)]) for run in found)


def has_pairs(tokens: Tokens) -> bool:
    """Whether it has one name under two indices, as α_i α_j does."""
    uses = {(token.text, token.letters) for token in tokens if token.kind == NAME and token.letters}
    return len(uses) > len({name for name, _ in uses}) or any(len(t.letters) > 1 for t in tokens)


def new_symbols(
    sides: Iterable[Tokens], known: Mapping[str, Symbol], listed: Collection[str] = ()
) -> dict[str, Symbol]:
    """A symbol for each name that is not known. Any number or row is positive, for now."""
    tokens = [token for side in sides for token in _between_commas(side)]
    uses = _Uses(tokens, known, listed)
    found = dict.fromkeys(uses.points, X)
    second = uses.second_points()
    found |= {name: Symbol(name, REAL, (MORE_ROWS[0], FEATURES)) for name in second}
    found |= {name: Symbol(name, VARIABLE, (FEATURES,)) for name in uses.vectors()}
    found |= {t.inner[0].text: Symbol(t.inner[0].text, LABEL, (ROWS,)) for t in uses.classes}
    axes = _axes_of_letters(uses.names, {**found, **known})
    limits = {token.text for token in tokens if token.kind == SUM and token.text}
    rows = uses.rows()
    for token in sorted(uses.names, key=lambda token: not token.letters):
        name = token.text
        is_function = name in (*kernels_in(tokens), *FEATURE_MAPS) and name not in listed
        if name in found or is_function or len(token.letters) > 1:
            continue
        if token.letters:
            found[name] = Symbol(name, POSITIVE, (axes.get(token.letters[0], ROWS),))
        elif name in limits or (name in SIZES and name not in (*listed, *uses.functions)):
            found[name] = SIZES.get(name, M)
        elif name in rows and name not in ("1", "e") and not name[0].isupper():
            found[name] = Symbol(name, POSITIVE, (ROWS,))
        elif name not in ("1", "e", "I", *uses.functions, *uses.matrices()):
            found[name] = Symbol(name, POSITIVE)
    return {name: symbol for name, symbol in found.items() if name not in known}


def _between_commas(side: Tokens) -> Tokens:
    return [side[0].made(","), *side, side[0].made(",")] if side else []


def _axes_of_letters(names: Tokens, symbols: Mapping[str, Symbol]) -> dict[str, str]:
    """A letter that counts the rows anywhere is taken to do so everywhere."""
    pairs = [
        pair for t in names if t.text in symbols for pair in zip(t.letters, symbols[t.text].axes)
    ]
    return dict(sorted(pairs, key=lambda pair: pair[1] == ROWS))


class _Uses:
    """Where the names stand. In `marks` a name is x if it is of points, and φ( ) is left out."""

    def __init__(
        self, tokens: Tokens, known: Mapping[str, Symbol], listed: Collection[str]
    ) -> None:
        self.known = known
        self.classes = [c for t in tokens for c in (t, *t.inner) if c.kind == "I"]
        self.names = [token for token in tokens if token.kind == NAME]
        self.functions = {
            token.text
            for k, token in enumerate(tokens)
            if stem(token.text) in FUNCTIONS
            and not token.letters
            and shape(tokens[k : k + 2]) == "a("
        }
        calls = (
            tokens[found.start() : found.end()] for found in re.finditer(r"a\(a\)", shape(tokens))
        )
        self.functions |= {f.text for f, _, x, _ in calls if x.text == "x" and not f.letters}
        self.tokens, mapped = _without_feature_maps(tokens)
        self.marks = shape(self.tokens)
        indexed = {token.text for token in self.names if token.letters}
        unknowns = set(listed) - indexed  # The x under a min is a variable.
        points = {t.text for t in self.names if stem(t.text) in ("x", "X")} - unknowns
        points |= {n for n, symbol in known.items() if kind_of(symbol) in ("points", "more_points")}
        points |= mapped | self._at(r"(?<=[⟨T])a(?![a(])|(?<=,)a(?=⟩)|a(?=T)", with_letters=True)
        points |= {
            token.text
            for k, first in enumerate(self.tokens)
            if first.text in KERNELS and self.marks[k : k + 6] == "a(a,a)"
            for token in self.tokens[k + 2 : k + 5 : 2]
        }
        if not points - set(known) and not any(t.text in points for t in self.names):
            norms = self._at(r"(?<=\|)a(?=\|)|a(?=T)") | set(USUAL_VECTORS)
            pairs = self._runs(r"a\*?a")
            points |= {run[-1].text for run in pairs if run[0].text in norms and run[-1].letters}
            squares = (run[1] for run in self._runs(r"\(a\*a\)") if run[1].text == run[3].text)
            points |= {
                token.text for token in squares if token.letters and not is_greek(token.text)
            }
        self.points = points - set(KERNELS) - {n for n, s in known.items() if len(s.axes) < 2}
        self.marks = "".join(
            "x" if t.kind == NAME and t.text in self.points else t.kind for t in self.tokens
        )

    def _runs(self, pattern: str) -> list[Tokens]:
        found = re.finditer(f"(?=({pattern}))", self.marks)
        return [self.tokens[run.start(1) : run.end(1)] for run in found]

    def _at(self, pattern: str, with_letters: bool = False) -> set[str]:
        """The names in the runs of this shape, that have an index or that have none."""
        tokens = (token for run in self._runs(pattern) for token in run if token.kind == NAME)
        return {token.text for token in tokens if bool(token.letters) == with_letters}

    def second_points(self) -> list[str]:
        """Points are a set of their own if they stand beside the x_i, under another letter."""
        letters = {
            n: {t.letters[0] for t in self.names if t.text == n and t.letters} for n in self.points
        }
        first = {letter for name in letters if stem(name) in ("x", "X") for letter in letters[name]}
        return [name for name, own in letters.items() if first and own and not own & first][:1]

    def vectors(self) -> set[str]:
        """The names of vectors of features."""
        found = self._at(r"aT\*?x|xT?\*a|(?<=⟨)a,x|x,a(?=⟩)|(?<=\|)(x\+a|a\+x)(?=\|)")
        found |= {r[-1].text for r in self._runs("xTa") if r[0].letters and not r[-1].letters}
        found |= {r[-1].text for r in self._runs("xa") if r[0].text == "X" and not r[0].letters}
        usual = re.compile(rf"({'|'.join(USUAL_VECTORS)})(_[a-z]{{3,}})?")  # such as w_new
        found |= {t.text for t in self.names if usual.fullmatch(t.text) and self._is_whole(t.text)}
        found -= self.points
        indexed = {token.text for token in self.names if token.letters}
        has_vector = found or any(s.axes == (FEATURES,) for s in self.known.values())
        squares = self._at(r"(?<=\|)a(?=\|)")
        squares |= {run[0].text for run in self._runs(r"a[T*]a") if run[0].text == run[2].text}
        return found if has_vector or not self.points else squares - indexed - set(USUAL_ROWS)

    def _is_whole(self, name: str) -> bool:
        """Whether it is somewhere without an index, or with one that counts no points."""
        rows = {t.letters[0] for t in self.names if t.text in self.points and t.letters}
        is_whole = any(t.text == name and not rows & set(t.letters) for t in self.names)
        return is_whole and name not in self.functions

    def rows(self) -> set[str]:
        """The names that matrix notation shows to have an entry for each row."""
        found = self._at(r"aT|Ta|\|a\||ao|oa|\(a\+a\)T|T\(a\+a\)") - self.vectors()
        found -= {name for name, symbol in self.known.items() if symbol.axes != (ROWS,)}
        is_matrix_form = found or "A" in self.marks or not any(t.letters for t in self.names)
        usual = {t.text for t in self.names if t.text.rstrip("*′") in (*USUAL_ROWS, *found)}
        return found | usual if is_matrix_form else usual & {"y", "xi", "alpha"}

    def matrices(self) -> set[str]:
        """Capitals between two vectors, as in αᵀQα."""
        return {run[1].text for run in self._runs("Ta[a(]") if run[1].text[0].isupper()}


def _without_feature_maps(tokens: Tokens) -> tuple[list[Token], set[str]]:
    kept, mapped, k = list[Token](), set[str](), 0
    while k < len(tokens):
        is_map = tokens[k].text in FEATURE_MAPS
        call = re.match(r"a(T?)\(a\)", shape(tokens[k : k + 5])) if is_map else None
        if call:
            point = tokens[k + call.end() - 2]
            kept += [point, *tokens[k + 1 : k + 1 + len(call[1])]]
            mapped.add(point.text)
        else:
            kept.append(tokens[k])
        k += call.end() if call else 1
    return kept, mapped


def with_kinds(
    symbols: Mapping[str, Symbol],
    objective: Formula,
    constraints: Sequence[Formula],
    listed: Collection[str],
) -> dict[str, Symbol]:
    """Each of a program's new symbols as a variable, labels, real numbers or positive ones."""
    return {
        name: symbol._replace(kind=_kind(symbol, objective, constraints, listed))
        if symbol.kind == POSITIVE and symbol not in SIZES.values()
        else symbol
        for name, symbol in symbols.items()
    }


def _kind(
    symbol: Symbol, objective: Formula, constraints: Sequence[Formula], listed: Collection[str]
) -> str:
    name = symbol.name
    in_objective = list(objective.holding([symbol]).terms)
    in_constraints = [term for formula in constraints for term in formula.holding([symbol]).terms]
    has_points = any(_points(term) for formula in constraints for term in formula.terms)
    stands_alone = any(len(term) == 1 and not _is_summed(term) for term in in_constraints)
    is_multiplier = name in ("kappa", "delta", "eta") and in_objective and stands_alone
    if name in listed or symbol.axes == (FEATURES,) or is_multiplier:
        return VARIABLE
    if not symbol.axes:
        beside = [{e.symbol.axes for e, _ in term} for term in in_constraints if len(term) == 2]
        is_times_label = {(), (ROWS,)} in beside and not (stands_alone or in_objective or listed)
        is_intercept = name == "b" or name.endswith("_0") or (has_points and is_times_label)
        is_divisor = any(p < 0 for term in in_objective for e, p in term if e.symbol == symbol)
        is_like_rho = in_objective and stands_alone and has_points and not is_divisor
        return VARIABLE if is_intercept or is_like_rho else POSITIVE
    if in_objective and stands_alone:
        return VARIABLE
    if is_greek(name) and (in_constraints or objective.degree([symbol]) > 1):
        return VARIABLE
    if any(map(_points, in_constraints)) or any(_points(term) > 1 for term in in_objective):
        return LABEL
    is_target = any(
        formula.holding([symbol]) and any(map(_points, formula.terms)) for formula in constraints
    )
    is_weight = stem(name) not in ("y", "t", "z", "d") and not any(map(_points, in_objective))
    if is_target or (in_objective and not is_weight):
        return REAL
    return POSITIVE if is_weight else LABEL


def _points(term: Term) -> int:
    """How many points it multiplies. A kernel stands for two."""
    counts = {"points": 1, "more_points": 1, "kernel": 2}
    return sum(counts.get(str(kind_of(entry.symbol)), 0) * power for entry, power in term)


def _is_summed(term: Term) -> bool:
    return any(index.summed for entry, _ in term for index in entry.indices)
