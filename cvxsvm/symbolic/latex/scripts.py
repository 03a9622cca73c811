"""Join tokens into units: a number, a name with its indices, a sum with its limits."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace

from cvxsvm.symbolic.latex.tokens import (
    ABOVE,
    BELOW,
    CLOSE,
    COMMA,
    DOT,
    LEFT_ANGLE,
    NAME,
    NUMBER,
    OPEN,
    OPTIMUM,
    RELATION,
    RIGHT_ANGLE,
    ROW,
    SUM,
    UNKNOWN,
    Token,
    Tokens,
    shape,
    spelled,
)

POWER, TRANSPOSE, HINGE, GREATEST, CLASS = "pTHXI"  # x², xᵀ, [x]₊, max(a, b) and [y_i = 1]
ARRAY = "A"  # a vector or a matrix, from a formula for its entries
TAGS = {"+": "pos", "-": "neg"}


def rewritten(
    tokens: Tokens, pattern: str, change: Callable[[Tokens], Tokens | None]
) -> list[Token]:
    """Each run of this shape is replaced by what `change` makes of it, unless that is None."""
    result, position = list[Token](), 0
    for found in re.finditer(pattern, shape(tokens)):
        run = tokens[found.start() : found.end()]
        new = change(run)
        result += [*tokens[position : found.start()], *(run if new is None else new)]
        position = found.end()
    return [*result, *tokens[position:]]


def closing(tokens: Tokens, opening: int) -> int | None:
    """The place of the bracket that closes the one at `opening`."""
    depth = 0
    for k in range(opening, len(tokens)):
        depth += (tokens[k].kind in (OPEN, LEFT_ANGLE)) - (tokens[k].kind in (CLOSE, RIGHT_ANGLE))
        if depth <= 0:
            return k if k > opening else None
    return None


def split(tokens: Tokens, kinds: str) -> list[list[Token]]:
    """The parts between the tokens of these kinds that stand in no bracket."""
    parts, depth = [list[Token]()], 0
    for token in tokens:
        depth += (token.kind in (OPEN, LEFT_ANGLE)) - (token.kind in (CLOSE, RIGHT_ANGLE))
        if token.kind in kinds and depth <= 0:
            parts.append([])
        else:
            parts[-1].append(token)
    return parts


def joined(tokens: Tokens) -> list[Token]:
    counters = {t.inner[0].text for s, t in zip(tokens, tokens[1:]) if s.kind == SUM and t.inner}
    tokens = rewritten(tokens, "0+(,0+)?", _number)
    tokens = rewritten(tokens, r"\|\|", lambda run: _double_bar(*run))
    tokens = rewritten(tokens, ":=", lambda run: run[1:] if run[1].text == "=" else None)
    tokens = rewritten(tokens, "a[_^]+", lambda run: _name(run, counters))
    tokens = rewritten(tokens, "Σ[_^]*", _sum)
    tokens = rewritten(
        tokens, "[∇∂]_", lambda run: [run[0], replace(run[1], inner=tuple(joined(run[1].inner)))]
    )
    tokens = rewritten(tokens, "∀_", lambda run: [run[0], *run[1].inner])
    tokens = rewritten(tokens, r"M\^?_", lambda run: [_optimum(run)])
    tokens = rewritten(tokens, r"(?<=[)|⟩])[_^]+", _marks)
    tokens = rewritten(tokens, r"0\^", lambda run: [run[0], *_marks(run[1:])])
    tokens = rewritten(tokens, r"\(a=\+?0\)", _class)
    tokens = rewritten(tokens, r"\?\(a\)", _diagonal)
    tokens = rewritten(tokens, "ap", _squared_radius)
    tokens = rewritten(tokens, r"(?<=[a)T]),(\((?!0)|a)", _dot_as_product)
    return _with_greatest(_with_angles(tokens))


def _number(run: Tokens) -> Tokens:
    digits = "".join(token.look if token.kind == COMMA else token.text for token in run)
    if "," in shape(run) and not ("." in digits and run[-1].start - run[0].start < len(run)):
        k = shape(run).index(COMMA)
        return [*_number(run[:k]), run[k], *_number(run[k + 1 :])]
    return [replace(run[0], text=digits, end=run[-1].end)]


def _squared_radius(run: Tokens) -> Tokens | None:
    """A sphere's program is linear in R², so that is its variable."""
    is_radius = spelled(run) == "R2" and not run[0].letters
    return [replace(run[0], text="R²", look=run[0].look + "^2")] if is_radius else None


def _dot_as_product(run: Tokens) -> Tokens | None:
    """The full stop of w.x or α.(…), which unlike a sentence's has no space before a name."""
    stop, after = run
    is_factor = after.kind == OPEN or (after.start == stop.end and after.text in ("x", "w", "phi"))
    is_product = stop.look == "." and is_factor and not after.space_before
    return [stop.made(DOT, "·"), after] if is_product else None


def _double_bar(first: Token, second: Token) -> Tokens | None:
    return [replace(first, text="‖", end=second.end)] if first.text == second.text == "|" else None


def _name(run: Tokens, counters: set[str]) -> Tokens:
    """A script is an index, a part of the name as in α* and β₀, or else a mark such as ᵀ."""
    name, look = run[0].text, run[0].look
    letters, marks, stars = list[str](), list[Token](), ""
    for script in run[1:]:
        text = spelled(script.inner).replace("\\", "")
        if name == "1" and text in ("m", "n", "N", "l"):  # the length of a vector of ones
            continue
        if text == "(*)":  # both with and without a star
            stars += text
            continue
        if script.kind == BELOW:
            tag, indices = _subscript(script.inner)
            name += f"_{tag}" if tag else ""
            letters += indices
            written = tag if indices or not tag else text
            if len(written) > 1:
                written = rf"\text{{{written}}}"
            below = ",".join(filter(None, [written, "#" if indices else ""]))
            look += f"_{{{below}}}"
            continue
        for part in re.findall(r"\([a-z]\)|^\([A-Za-z]\w*\)$|^[-+]$|-?\d+|[A-Za-z]{3,}|.", text):
            is_index = re.fullmatch("[a-z]", part) and (part != "t" or part in counters)
            if part in ("*", "′"):
                stars, look = stars + part, look + ("^{*}" if part == "*" else "'")
            elif re.fullmatch(r"\([a-z]\)", part):
                letters, look = [part[1], *letters], look + "^{(#)}"
            elif is_index:
                letters, look = [*letters, part], look + "^{#}"
            elif part in TAGS or (len(part) > 2 and part.strip("()").isalpha()):
                name, look = f"{name}_{TAGS.get(part, part.strip('()'))}", look + f"^{{{part}}}"
            else:
                marks.append(_mark(script, part))
    return [
        replace(run[0], text=name + stars, look=look, letters=tuple(letters), end=run[-1].end),
        *marks,
    ]


def _subscript(inner: Tokens) -> tuple[str, list[str]]:
    """Its part of the name, and its indices: `C_{pos}`, `x_{ij}` or `\\beta_{0,i}`."""
    inner = [token for token in _with_primes(inner) if token.kind not in (OPEN, CLOSE, COMMA)]
    indices = [t.text for t in inner if t.kind == NAME and re.fullmatch("[a-z]′?", t.text)]
    tag = spelled([token for token in inner if token.text not in indices])
    if len(indices) > 2 or not re.fullmatch("[W0]*a*", shape(inner)):
        tag, indices = spelled(inner) or "?", []
    return TAGS.get(tag, tag), indices


def _with_primes(tokens: Tokens) -> list[Token]:
    """i′ as a letter of its own."""

    def primed(run: Tokens) -> Tokens | None:
        return [replace(run[0], text=f"{run[0].text}′")] if spelled(run[1].inner) == "′" else None

    return rewritten(tokens, r"a\^", primed)


def delta(at: Token, letters: tuple[str, str]) -> Token:
    return replace(at.made(NAME, "delta"), letters=letters)


def _diagonal(run: Tokens) -> Tokens | None:
    """diag(y) as the matrix of y_i δ_ij."""
    name, opening, vector, closing = run
    entry = [replace(vector, letters=("i″",), look=vector.look + "_{#}"), delta(name, ("i″", "j″"))]
    matrix = [replace(name.made(ARRAY), letters=("i″", "j″")), opening, *entry, closing]
    return matrix if name.text == "diag" and not vector.letters else None


def _mark(script: Token, text: str) -> Token:
    if re.fullmatch(r"-?\d+", text):
        return script.made(POWER, text)
    return script.made({"T": TRANSPOSE, "t": TRANSPOSE, "′": TRANSPOSE}.get(text, UNKNOWN), text)


def _marks(run: Tokens) -> list[Token]:
    """The scripts of a bracket or a norm. The subscript of ‖w‖₁ stays one, before any power."""
    marks = []
    for script in sorted(run, key=lambda token: token.kind == ABOVE):
        text = spelled(script.inner)
        if text == "+":
            marks.append(script.made(HINGE))
        else:
            marks.append(script.made(BELOW, text) if script.kind == BELOW else _mark(script, text))
    return marks


def _sum(run: Tokens) -> Tokens:
    """A sum over all the rows or features, or over one class. Its `text` is its upper limit."""
    scripts = {script.kind: script.inner for script in run[1:]}
    lower = [t if t.kind != ROW else t.made(COMMA, ",") for t in scripts.get(BELOW, ())]
    upper, token = spelled(scripts.get(ABOVE, ())), replace(run[0], end=run[-1].end)
    below = joined(lower)
    condition = re.fullmatch(r"(?:a(?:=0)?[:,|])?(a=\+?0)", shape(below))
    if condition and (chosen := _class([token, *below[condition.start(1) :], token])):
        return [replace(token, letters=chosen[0].letters, inner=tuple(chosen))]
    text = "".join(t.text or t.kind for t in below)
    if between := re.fullmatch(r"1≤([a-z](?:,[a-z])*)≤(.)|([a-z])∈\((.)\)", text):
        text, upper = between[1] or between[3], between[2] or between[4]
    is_whole = re.fullmatch(r"([a-z]{1,2}′?(=[01])?(,|$))*", text) and "_" not in shape(lower)
    upper = upper.removesuffix("-1") if "=0" in text else upper
    is_to_end = re.fullmatch("[A-Za-hk-z]?", upper) and BELOW not in shape(scripts.get(ABOVE, ()))
    if not (is_whole and is_to_end):
        return [token.made(UNKNOWN, "a sum over some of the rows")]
    return [replace(token, text=upper, letters=tuple(re.findall("[a-z]′?", text)))]


def _optimum(run: Tokens) -> Token:
    return replace(run[0], inner=tuple(joined(run[-1].inner)), end=run[-1].end)


def _class(run: Tokens) -> Tokens | None:
    """[y_i = 1] as one token, whose text is the sign."""
    label, value = run[1], spelled(run[2:-1])
    if len(label.letters) != 1 or value not in ("=1", "=+1", "=-1"):
        return None
    chosen = run[0].made(CLASS, str(int(value[1:])))
    return [replace(chosen, letters=label.letters, inner=(label,))]


def _with_angles(tokens: Tokens) -> list[Token]:
    """<a, b> is an inner product, unless it is the middle of α < C, ξ > 0."""
    tokens = list(tokens)
    relations = [k for k, token in enumerate(tokens) if token.kind == RELATION]
    for left, right in zip(relations, relations[1:]):
        inside, after = tokens[left + 1 : right], shape(tokens[right + 1 : right + 2])
        is_pair = len(split(inside, COMMA + DOT)) == 2 and ROW not in shape(inside)
        starts_with_C = spelled(inside[:2]) == "C," and not inside[0].letters
        is_bound = after == NUMBER or (after == NAME and starts_with_C)
        if tokens[left].text + tokens[right].text == "<>" and is_pair and not is_bound:
            tokens[left] = tokens[left].made(LEFT_ANGLE)
            tokens[right] = tokens[right].made(RIGHT_ANGLE)
    return tokens


def _with_greatest(tokens: list[Token]) -> list[Token]:
    """max(a, b) is a function, and no program."""
    for k, token in enumerate(tokens):
        end = closing(tokens, k + 1) if token.kind == OPTIMUM and not token.inner else None
        if end and len(split(tokens[k + 2 : end], COMMA)) > 1:
            tokens[k] = replace(token, kind=GREATEST)
    return tokens
