"""What the notes have established so far, and the verdict on one formula."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import permutations
from typing import Any

from cvxsvm.core.exceptions import InputError
from cvxsvm.core.result import INCONCLUSIVE, REFUTED, VERIFIED
from cvxsvm.derivation.notes.conditions import Conditions
from cvxsvm.derivation.notes.known_models import Known
from cvxsvm.derivation.notes.repairs import RUNS_ON, repairs, squared
from cvxsvm.derivation.steps.findings import Counterexample
from cvxsvm.symbolic.duality import Duality
from cvxsvm.symbolic.formula import ROWS, VARIABLE, Formula, Symbol
from cvxsvm.symbolic.latex.evaluation import Malformed, Scope
from cvxsvm.symbolic.latex.roles import is_greek
from cvxsvm.symbolic.latex.tokens import NAME, Token, Tokens
from cvxsvm.symbolic.notation import Notation
from cvxsvm.symbolic.program import Program

REMEMBERED = 6  # distinct primals that a later formula may belong to
UNNAMED = "′"  # ends the name of a multiplier that the author has not named
UNRELATED = "It is not about a primal or a Lagrangian that was read."
DUAL_FUNCTION = "the dual function"

Confirm = Callable[[], Counterexample | None]
Head = tuple[str, int] | None  # a function's name, and its number of arguments
Words = Callable[[Notation], str]


@dataclass(frozen=True, eq=False)
class Judgement:
    """What the formulas say of some tokens. Making one changes nothing, so it may be thrown away.

    A refutation stands only if `confirm` finds a counterexample, or if it needs none. `then` adds
    what it established to the context. `is_unread` keeps the whole from being verified.
    """

    kind: str
    verdict: str
    message: str
    scope: Scope = field(default_factory=Scope)
    reading: Words | None = None
    correction: Words | None = None
    confirm: Confirm | None = None
    then: Callable[[], None] | None = None
    program: Program | None = None
    culprit: Token | None = None  # where to point, if not at its start
    is_unread: bool = False
    basis: str = ""  # what a right one is or follows from, such as STATIONARITY
    unless: tuple[Callable[[], bool], Judgement] | None = None  # the verdict if that is never true

    @property
    def is_right(self) -> bool:
        return self.verdict == VERIFIED

    def doubted(self, message: str) -> Judgement:
        return replace(self, verdict=INCONCLUSIVE, message=message, is_unread=True)

    def refuted(
        self, message: str, correction: Words | None, confirm: Confirm, **more: Any
    ) -> Judgement:
        more |= {"message": message, "correction": correction, "confirm": confirm}
        return replace(self, verdict=REFUTED, **more)


def unjudged(reason: object, kind: str = "other", is_unread: bool = False) -> Judgement:
    return Judgement(kind, INCONCLUSIVE, str(reason), is_unread=is_unread)


def mended(
    fault: InputError, tokens: Tokens, judge: Callable[[Tokens], Judgement | None]
) -> Judgement | None:
    """The refutation of a formula with no meaning, if one change of an index makes it right.

    One that is right with a square more, or with brackets, may have been meant as it stands.
    """
    for change, repaired in repairs(tokens) if isinstance(fault, Malformed) else squared(tokens):
        try:
            found = judge(repaired)
        except InputError:
            continue
        if found is not None and found.is_right:
            message = f"{fault} With {change}, {found.message[0].lower()}{found.message[1:]}"
            is_slip = isinstance(fault, Malformed) and change != RUNS_ON
            return replace(
                found,
                verdict=REFUTED if is_slip else INCONCLUSIVE,
                message=message,
                reading=None,
                correction=found.reading,
                program=None,
                basis="",
                is_unread=True,
            )
    return None


def place_of(token: Token) -> str:
    cell = token.passage.cell
    return f"line {token.line}" if cell is None else f"line {token.line} of cell {cell}"


@dataclass(eq=False)
class Primal:
    """`title` is how a message names it. `meant` is one of our models, one slip away from it."""

    program: Program
    duality: Duality | None
    scope: Scope
    title: str
    known: Known | None = None
    meant: Primal | None = None
    is_assumed: bool = False  # one of our models, in place of a primal that the notes lack
    has_loss: bool = False  # written with a hinge, in place of slack variables
    has_lagrangian: bool = False
    has_dual: bool = False

    @property
    def dualised(self) -> Program:
        """The program whose constraints get the multipliers. It may have named its residuals."""
        return self.duality.primal if self.duality else self.program

    def data_scope(self, tokens: Tokens, with_variables: bool = True) -> Scope:
        """Its names, but for a number such as λ where these tokens have a multiplier λ_i."""
        indexed = {t.text for t in tokens if t.kind == NAME and t.letters and is_greek(t.text)}
        indexed -= {t.text for t in tokens if t.kind == NAME and not t.letters}
        symbols = {
            name: symbol
            for name, symbol in self.scope.symbols.items()
            if (with_variables or symbol.kind != VARIABLE) and (symbol.axes or name not in indexed)
        }
        return Scope(symbols, dict(self.scope.looks))

    @cached_property
    def frame(self) -> Frame | None:
        """With our own multipliers, for as long as the author has named none."""
        if self.duality is None:
            return None
        names = {v: v._replace(name=v.name + UNNAMED).formula for v in self.duality.multipliers}
        conditions = Conditions(self.duality.primal, self.duality.lagrangian.substituted(names))
        return Frame(self, conditions, self.scope)


@dataclass(eq=False)
class Frame:
    """A primal with its Lagrangian. `slips` are its conditions as they stand after each slip."""

    primal: Primal
    conditions: Conditions
    scope: Scope
    heads: set[Head] = field(default_factory=set)  # each way in which the Lagrangian was called
    slips: list[tuple[str, Conditions]] = field(default_factory=list)
    is_stationary: bool = False  # whether the notes have set a derivative to 0 yet

    @property
    def names(self) -> set[str]:
        return {head[0] for head in self.heads if head}

    @property
    def latest(self) -> Conditions:
        return self.slips[-1][1] if self.slips else self.conditions

    def slip_behind(self, test: Callable[[Conditions], object]) -> str | None:
        """Words for the slip after which this test passes, if there is one."""
        found = (place for place, conditions in self.slips[-REMEMBERED:] if test(conditions))
        return next((f"It follows from the slip at {place}." for place in found), None)

    def renamed(self, meanings: dict[Symbol, Formula], scope: Scope) -> Frame:
        lagrangian = self.conditions.lagrangian.substituted(meanings)
        return Frame(self.primal, replace(self.conditions, lagrangian=lagrangian), scope)


@dataclass
class Context:
    """The lists have the latest first. A primal that could not be read hides the earlier ones.

    A condition is refuted only in `own`: the latest primal's frame, if its Lagrangian was read.
    """

    declared: Scope
    nonpositive: set[str]  # the names that the notes somewhere bound from above by 0
    primals: list[Primal] = field(default_factory=list)
    frames: list[Frame] = field(default_factory=list)
    is_hidden: bool = False
    own: Frame | None = None
    wrong_duals: list[tuple[str, Program]] = field(default_factory=list)
    supported: set[Primal] = field(default_factory=set)  # by a right Lagrangian or dual
    stated: dict[Judgement, Primal] = field(default_factory=dict)
    blamed: dict[Primal, str] = field(default_factory=dict)  # with the place that shows its slip

    @property
    def variable_names(self) -> set[str]:
        """Those of the latest primal."""
        return {v.name for primal in self.primals[:1] for v in primal.program.variables}

    @property
    def multiplier_names(self) -> set[str]:
        """Those of every Lagrangian that is remembered."""
        return {v.name for frame in self.frames for v in frame.conditions.multipliers}

    @property
    def awaits_lagrangian(self) -> bool:
        return any(not (primal.has_lagrangian or primal.has_dual) for primal in self.primals[:1])

    def frames_of(self, primal: Primal) -> list[Frame]:
        return [frame for frame in self.frames if frame.primal is primal]

    def hide(self) -> None:
        self.is_hidden, self.own = True, None

    def disown(self) -> None:
        self.own = None

    def enter(self, primal: Primal, frame: Frame | None = None) -> None:
        if frame is not None or primal not in self.primals[:1] or self.is_hidden:
            self.own = frame or next(iter(self.frames_of(primal)), None)
        self.primals = [primal, *(p for p in self.primals if p is not primal)][:REMEMBERED]
        self.is_hidden &= primal.is_assumed
        if self.is_hidden and not primal.has_lagrangian:
            self.own = None  # A dual does not show what the unread primal called its variables.
        if frame is not None:
            self.frames = [frame, *(f for f in self.frames if f is not frame)][:REMEMBERED]

    def support(self, primal: Primal, place: str) -> None:
        """A later formula is right for this primal. If it was only meant, blame the one written."""
        self.supported.add(primal)
        self.blamed |= {
            p: place for p in self.primals if p.meant is primal and p not in self.supported
        }

    def candidates(self) -> list[Primal]:
        """The primals, and the model that the latest may have been meant for."""
        doubtful = [primal for primal in self.primals[:1] if primal not in self.supported]
        return self.primals + [primal.meant for primal in doubtful if primal.meant]

    def frames_in_turn(self) -> Iterator[Frame]:
        """The latest primal's first, if it has any. Our own multipliers come last."""
        yield from sorted(self.frames, key=lambda frame: frame.primal not in self.primals[:1])
        yield from filter(None, (primal.frame for primal in self.primals[:2]))

    def frames_naming(self, tokens: Tokens) -> Iterator[Frame]:
        """Each way in which these tokens' new names could be multipliers that have none yet."""
        for frame in list(self.frames_in_turn()):
            indexed = (token for token in tokens if token.kind == NAME and len(token.letters) == 1)
            new = {
                token.text: token.look for token in indexed if not frame.scope.symbol(token.text)
            }
            multipliers = frame.conditions.multipliers
            unnamed = [v for v in multipliers if v.name.endswith(UNNAMED) and v.axes == (ROWS,)]
            for chosen in permutations(unnamed, len(new)) if 0 < len(new) <= 2 else ():
                symbols = {name: old._replace(name=name) for name, old in zip(new, chosen)}
                scope = frame.scope.extended(symbols)
                scope.looks |= new
                yield frame.renamed(
                    {old: symbols[name].formula for name, old in zip(new, chosen)}, scope
                )
