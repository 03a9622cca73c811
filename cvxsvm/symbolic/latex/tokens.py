r"""LaTeX as a reader sees it: tokens with no fonts, spacing, tags or invisible braces.

Each kind of token is one character. So `shape(tokens)` is a string, and a run of tokens can be
found in it with a regular expression: `y_i \ge 1` has the shape "a=0".
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from cvxsvm.core.text import GREEK
from cvxsvm.symbolic.latex.macros import Item, Lexeme, Macro, nested

NAME, NUMBER, SIGN, DOT, SLASH, RELATION, COMMA = "a0+*/=,"
OPEN, CLOSE, BAR, LEFT_ANGLE, RIGHT_ANGLE, BELOW, ABOVE = "()|⟨⟩_^"
SUM, FRACTION, OPTIMUM, SUBJECT_TO, WORDS, ARROW, ROW, BLOCK = "ΣFMSW⇒RB"
PARTIAL, NABLA, DOTS, FOR_ALL, IN, COLON, ENTRYWISE, UNKNOWN = "∂∇…∀∈:o?"
NARROW, WIDE = 1, 2  # spaces


@dataclass(frozen=True)
class Passage:
    """Mathematics between two delimiters, with the prose that leads up to it."""

    text: str
    line: int = 1
    cell: int | None = None
    is_display: bool = True
    prose: str = ""


@dataclass(frozen=True, eq=False)
class Token:
    """`look` is a name as its author typed it, with # for its index. `inner` is a script's."""

    kind: str
    text: str
    passage: Passage
    start: int
    end: int
    space_before: int = 0
    look: str = ""
    letters: tuple[str, ...] = ()
    inner: tuple[Token, ...] = ()

    @property
    def line(self) -> int:
        return self.passage.line + self.passage.text.count("\n", 0, self.start)

    def made(self, kind: str, text: str = "") -> Token:
        """Another token, in this one's place."""
        return Token(kind, text, self.passage, self.start, self.end)


Tokens = Sequence[Token]


def shape(tokens: Tokens) -> str:
    return "".join(token.kind for token in tokens)


def spelled(tokens: Tokens) -> str:
    return "".join(token.text for token in tokens)


def _commands(names: str) -> list[str]:
    """Each word as a command, and anything else as it is."""
    return [f"\\{name}" if re.fullmatch("[A-Za-z]+", name) else name for name in names.split()]


SPELLINGS = {
    (SIGN, "+"): "+",
    (SIGN, "-"): "- − –",
    (DOT, "*"): r"* \* ast star ∗",
    (DOT, "·"): "cdot times bullet centerdot cdotp · ⋅ × •",
    (ENTRYWISE, ""): "odot circ ⊙",
    (SLASH, "/"): "/",
    (RELATION, "="): "= equiv triangleq coloneqq doteq",
    (RELATION, "≥"): "ge geq geqslant geqq succeq succcurlyeq >= ≥ ⩾ ≧",
    (RELATION, "≤"): "le leq leqslant leqq preceq preccurlyeq <= ≤ ⩽ ≦",
    (RELATION, ">"): "> gt &gt;",
    (RELATION, "<"): "< lt &lt;",
    (RELATION, "≠"): "ne neq ≠",
    (COMMA, ","): ", ; . 。 、 land ∧ \\&",
    (OPEN, "("): r"( [ \{ lbrace lbrack",
    (CLOSE, ")"): r") ] \} rbrace rbrack",
    (BAR, "|"): "| vert lvert rvert mid ∣",
    (BAR, "‖"): r"\| Vert lVert rVert parallel ‖ ∥",
    (LEFT_ANGLE, ""): "langle lang ⟨ 〈",
    (RIGHT_ANGLE, ""): "rangle rang ⟩ 〉",
    (SUM, ""): "sum Sigma ∑ Σ",
    (ARROW, "⇒"): "Rightarrow Longrightarrow implies rightarrow longrightarrow to => -> ⇒ → ⟹",
    (ARROW, "⇔"): "Leftrightarrow Longleftrightarrow iff leftrightarrow <=> ⇔ ⟺",
    (ROW, ""): r"\\ cr newline",
    (PARTIAL, ""): "partial part ∂",
    (NABLA, ""): "nabla triangledown bigtriangledown ∇",
    (DOTS, ""): "dots ldots cdots dotsc dotsb hdots … ⋯",
    (FOR_ALL, ""): "forall ∀",
    (IN, ""): "in ∈",
    (COLON, ":"): ": colon",
    (UNKNOWN, "T"): "top intercal ⊤",
    (NAME, "l"): "ell",
    (NUMBER, "0.5"): "½",
    (UNKNOWN, "′"): "prime",
    (WORDS, "so"): "therefore because",
}
MEANINGS = {name: key for key, names in SPELLINGS.items() for name in _commands(names)}
LETTERS = {f"\\{variant}{name}": name for name in GREEK for variant in ("", "var")}
LETTERS |= {letter: name for name, letter in GREEK.items()} | {"ϵ": "epsilon", "ϕ": "phi"}
LETTERS |= {name: name[1:] for name in _commands("Phi Psi Lambda Theta Omega Gamma Delta Xi pi")}
SPACES = dict.fromkeys([*_commands(r"\, \; \: ~ enspace thinspace space"), "\\ ", "\\\n"], NARROW)
SPACES |= dict.fromkeys(_commands("quad qquad & &amp; hfill"), WIDE)
LOOKS = _commands(
    r"limits nolimits displaystyle textstyle scriptstyle \! nonumber notag bf rm it cal sf mit "
    r"large Large LARGE small normalsize boldmath hline $"
)
SIZED = re.compile(r"\\(left|right|middle|[Bb]igg?[lrm]?)")
HIDING = _commands("tag label color hspace vspace phantom hphantom vphantom textcolor mspace")
FONTS = _commands(
    "mathbf boldsymbol bm bold pmb vec Vec overrightarrow mathcal mathscr mathbb mathbbm mathds "
    "mathit mathsf mathfrak mathtt underline Bbb symbf"
)
FRAMES = _commands("boxed underbrace overbrace cancel bcancel substack ensuremath mathclap smash")
BLOCKS = _commands("eqalign displaylines")
TEXTS = _commands("text textrm textbf textit textsf textnormal mbox hbox intertext")
OPERATORS = _commands("mathrm operatorname mathop")
ACCENTS = {f"\\{wide}{name}": name for name in ("hat", "tilde", "bar") for wide in ("", "wide")}
ACCENTS[r"\overline"] = "bar"
FRACTIONS = _commands("frac dfrac tfrac cfrac")
WITH_ARGUMENT = {*FONTS, *FRAMES, *TEXTS, *OPERATORS, *ACCENTS}


def tokens_of(passage: Passage, macros: Mapping[str, Macro]) -> list[Token]:
    return _Converter(passage).convert(nested(passage.text, macros))


def _keyword(words: str) -> tuple[str, str] | None:
    """The words that belong to a program."""
    plain = re.sub(r"[\s.:~]|\\[ ,;!]|\\q?quad|\\space|\\", "", words).lower()
    if found := re.fullmatch(r"(?:arg)?(min|max)(?:imi[sz]e)?|(inf|sup)", plain):
        return OPTIMUM, found[1] or {"inf": "min", "sup": "max"}[found[2]]
    if plain in ("st", "subjectto", "subjto", "suchthat", "sbjto", "subto", "subjectedto", "var"):
        return SUBJECT_TO, ""
    return None


def _flat(items: Sequence[Item]) -> list[Lexeme]:
    return [part for item in items for part in (_flat(item) if isinstance(item, list) else [item])]


def _words(items: Sequence[Item]) -> str:
    return "".join(lexeme.text for lexeme in _flat(items))


class _Converter:
    def __init__(self, passage: Passage) -> None:
        self.passage, self.space = passage, 0

    def token(self, kind: str, text: str, at: Lexeme, look: str = "") -> Token:
        space, self.space = self.space, 0
        return Token(kind, text, self.passage, at.start, at.end, space, look)

    def convert(self, items: Sequence[Item], font: str = "") -> list[Token]:
        for k, item in enumerate(items):
            if isinstance(item, Lexeme) and item.text == r"\over":
                return self._fraction(item, items[:k], items[k + 1 :])
        waiting, tokens = list(items)[::-1], list[Token]()
        while waiting:
            item = waiting.pop()
            if isinstance(item, list):
                group = self.convert(item, font)
                is_list = re.fullmatch("a(,a)*", shape(group)) and shape(tokens[-1:]) == OPTIMUM
                if is_list and _words(waiting).lstrip()[:1] not in "_^|":  # \argmax{\alpha}
                    group = [replace(group[0].made(BELOW), inner=tuple(group))]
                tokens += group
            elif not item.text.isspace():
                tokens += self._one(item, waiting, font)
        return tokens

    def _one(self, lexeme: Lexeme, waiting: list[Item], font: str) -> list[Token]:
        """The tokens for a lexeme, which takes its arguments from those `waiting`."""
        text = lexeme.text if lexeme.text.isascii() else _plain_form(lexeme.text)
        text = text.removesuffix("*") if len(text) > 2 else text
        if text in SPACES:
            self.space = max(self.space, SPACES[text])
        elif SIZED.fullmatch(text):
            angles = {"<": LEFT_ANGLE, ">": RIGHT_ANGLE}
            if (delimiter := _words(waiting[-1:])) in (".", *angles):
                waiting.pop()
                return [self.token(angles[delimiter], "", lexeme)] if delimiter != "." else []
        elif text in HIDING:
            _argument(waiting)
        elif text in (r"\begin", r"\end"):
            name = _words(_argument(waiting))
            if name == "Vmatrix":
                return [self.token(BAR, "‖", lexeme)]
            if text == r"\begin" and re.match("(sub)?array|aligna|alignedat|IEEE", name):
                _argument(waiting)
            return [self.token(BLOCK, f"{text[1:]} {name}", lexeme)]
        elif text in ("_", "^", r"\_"):
            token = self.token(text[-1], "", lexeme)
            inner = tuple(self.convert(_argument(waiting)))
            return [replace(token, inner=inner, end=inner[-1].end if inner else token.end)]
        elif text in ("'", "′", "²"):
            mark = self.token(NUMBER, "2", lexeme) if text == "²" else self.token("?", "′", lexeme)
            return [replace(mark, kind=ABOVE, text="", inner=(mark,))]
        elif text in FRACTIONS:
            return self._fraction(lexeme, _argument(waiting), _argument(waiting))
        elif text in (r"\underset", r"\overset", r"\stackrel"):
            script, base = _argument(waiting), self.convert(_argument(waiting))
            side = lexeme._replace(text="_" if text == r"\underset" else "^")
            is_remark = len(base) > 2 or shape(base) in (RELATION, ARROW)
            return base if is_remark else base + self.convert([side, script])
        elif text in WITH_ARGUMENT or text in BLOCKS:
            return self._wrapped(lexeme._replace(text=text), waiting, font)
        elif text == r"\\" and re.fullmatch(r"\[[-\d.]+[a-z]{2}\].*", _words(waiting[:-9:-1])):
            while _words([waiting.pop()]) != "]":
                pass
            return [self.token(ROW, "", lexeme)]
        elif text not in (*LOOKS, r"\arg", ""):
            return [self._plain(lexeme._replace(text=text), font)]
        return []

    def _plain(self, lexeme: Lexeme, font: str) -> Token:
        text = lexeme.text
        look = f"{font}{{{text}}}" if font else text
        if text in MEANINGS:
            return self.token(*MEANINGS[text], lexeme, look=text)
        if text in LETTERS or re.fullmatch("[A-Za-z]", text) or (text == "1" and font):
            name = LETTERS.get(text, text)
            return self.token(NAME, "lam" if name == "lambda" else name, lexeme, look)
        if text in "0123456789":
            return self.token(NUMBER, text, lexeme)
        if text.startswith(".."):
            return self.token(DOTS, "", lexeme)
        if keyword := _keyword(text):
            return self.token(*keyword, lexeme)
        is_word = text.isalpha() and text not in ("sign", "sgn", "exp", "log", "diag")
        return self.token(WORDS if is_word else UNKNOWN, text, lexeme)

    def _wrapped(self, command: Lexeme, waiting: list[Item], font: str) -> list[Token]:
        content = _argument(waiting)
        words = _words(content).strip()
        whole = command._replace(end=max([command.end, *(part.end for part in _flat(content))]))
        if command.text in TEXTS + OPERATORS and (keyword := _keyword(words)):
            return [self.token(*keyword, whole)]
        is_name = re.fullmatch(r"[A-Za-z]{2,}", words) and words != "diag"
        if command.text in TEXTS and not words:
            self.space = max(self.space, NARROW)
            return []
        if (command.text in TEXTS and len(words) > 1) or (command.text in OPERATORS and is_name):
            return [self.token(WORDS, words, whole)]
        tokens = self.convert(content, command.text if command.text in FONTS else font)
        if command.text in (r"\underbrace", r"\overbrace") and _words(waiting[-1:]) in ("_", "^"):
            waiting.pop()
            _argument(waiting)
        if command.text in ACCENTS and shape(tokens[:1]) == NAME:
            name, look = tokens[0].text, f"{command.text}{{{tokens[0].look}}}"
            tokens[0] = replace(tokens[0], text=f"{name}_{ACCENTS[command.text]}", look=look)
        if tokens:
            tokens[0] = replace(tokens[0], start=command.start)
        return tokens

    def _fraction(self, at: Lexeme, above: Sequence[Item], below: Sequence[Item]) -> list[Token]:
        start = min(part.start for part in [at, *_flat(above)])
        tokens = [self.token(FRACTION, "", at._replace(start=start))]
        for part in (above, below):
            tokens += [self.token(OPEN, "(", at), *self.convert(part), self.token(CLOSE, ")", at)]
        return tokens


def _plain_form(character: str) -> str:
    """A full-width or styled character as the usual one, and an invisible one as nothing."""
    if character in MEANINGS or character in "′²" or len(character) > 1:
        return character
    return (
        "" if unicodedata.category(character) == "Cf" else unicodedata.normalize("NFKC", character)
    )


def _argument(waiting: list[Item]) -> list[Item]:
    """A command's next argument: a group, or one lexeme with an argument of its own."""
    taken: list[Item] = []
    while waiting:
        item = waiting.pop()
        if isinstance(item, list):
            return [*taken, item] if taken else item
        if not item.text.isspace() and item.text not in LOOKS:
            taken.append(item)
            if item.text not in WITH_ARGUMENT or len(taken) > 3:
                break
    return taken
