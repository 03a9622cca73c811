"""Find the mathematics in Markdown, plain text, LaTeX, reStructuredText or a notebook."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import replace

from cvxsvm.core import limits
from cvxsvm.core.exceptions import InputError
from cvxsvm.symbolic.latex.macros import Macro, blanked, take_macros
from cvxsvm.symbolic.latex.tokens import Passage

ENVIRONMENTS = "equation|align|alignat|flalign|gather|multline|eqnarray|displaymath|IEEEeqnarray"
PARAGRAPH = r"(?:(?!\n[ \t]*\n)[^$])"  # one character, short of a blank line
DELIMITED = rf"""
    \\\\?\[(?![\d.-]+[a-z]{{2}}\])(?P<bracket>(?:(?!\n[ \t]*\n[ \t]*\n|(?<!\\)\\\[).)*?)\\\\?\]
  | \\\\?\((?P<round>(?:(?!\\\(){PARAGRAPH})*?)\\\\?\)
  | (?P<environment>\\begin\{{(?P<name>(?:{ENVIRONMENTS})\*?|aligned|(?:mini|maxi)[!e*]?|array)\}}
      (?:(?!\\begin\{{(?P=name)\}}).)*?\\end\{{(?P=name)\}})
  | \\[\\$]
  | \$\$(?P<dollars>(?:(?!\n\#+\ ).)*?)\$\$
  | (?P<unclosed>\$\$)
  | \$(?!\d[\d.,]*\s+[a-z]{{2,}}\b)`?(?P<dollar>{PARAGRAPH}+?)`?\$
"""
IN_LINE = "round", "dollar"
UNCLOSED = "$$"  # the text of a passage whose $$ is never closed
TEX_SKIPPED = (
    r"\\[\\%]|%[^\n]*|\\verb(?P<mark>\W).*?(?P=mark)|\\end\{document\}.*"
    r"|\\iffalse\b(?:(?!\\iffalse).)*?\\fi\b"
    r"|\\begin\{(?P<name>verbatim|lstlisting|minted|comment)\}"
    r"(?:(?!\\begin\{(?P=name)\}).)*?\\end\{(?P=name)\}"
)
MARKDOWN_SKIPPED = (
    r"\$`[^`\n]+`\$|(?P<ticks>`+)[^`\n]+(?P=ticks)|<!--(?:(?!<!--).)*?-->"
    r"|<(?P<tag>pre|code)\b(?:(?!<(?P=tag)).)*?</(?P=tag)>"
)
RST_KEPT = "math|code|code-block|sourcecode|image|raw|include|literalinclude"


def passages_in(text: str, suffix: str) -> tuple[list[Passage], dict[str, Macro]]:
    """With the macros that the text defines. Nothing that it names is opened or run."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    cells = _markdown_cells(text) if suffix == ".ipynb" else {None: text}
    size = sum(map(len, cells.values()))
    limits.require(size, limits.NOTES_BYTES, "characters of notes", "Check a chapter at a time.")
    passages, macros = list[Passage](), dict[str, Macro]()
    for cell, source in cells.items():
        if suffix in (".tex", ".sty", ".cls"):
            source = re.sub(TEX_SKIPPED, _unless_escaped, source, flags=re.DOTALL)
        elif suffix not in (".rst", ".txt"):
            source = _without_code(source)
        source, defined = take_macros(source)
        macros |= defined
        found = _in_rst(source) if suffix == ".rst" else _delimited(source, macros)
        passages += [replace(passage, cell=cell) for passage in _placed(source, found)]
        limits.require(
            len(passages), limits.NOTES_FORMULAS, "formulas", "Check a chapter at a time."
        )
    return passages, macros


def _markdown_cells(text: str) -> dict[int | None, str]:
    try:
        cells = enumerate(json.loads(text)["cells"], 1)
        return {k: "".join(cell["source"]) for k, cell in cells if cell["cell_type"] == "markdown"}
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError(
            "It is not a Jupyter notebook. Open it in Jupyter and save it again."
        ) from None


def _unless_escaped(found: re.Match[str]) -> str:
    return found[0] if found[0] in (r"\\", r"\%") else blanked(found[0])


def _without_code(text: str) -> str:
    """Code and comments blanked out, and a ```math fence as a display. Lines stay in place."""
    from markdown_it import MarkdownIt
    from mdit_py_plugins.amsmath import amsmath_plugin
    from mdit_py_plugins.dollarmath import dollarmath_plugin

    parser = (
        MarkdownIt()
        .disable("inline")
        .use(amsmath_plugin)
        .use(dollarmath_plugin, allow_blank_lines=True)
    )
    lines = text.split("\n")
    for block in parser.parse(text):
        start, end = block.map or (0, 0)
        is_in_display = "".join(lines[:start]).count("$$") % 2 if block.type == "code_block" else 0
        if block.type == "fence" and block.info.strip(" {}") == "math":
            lines[start:end] = [re.sub(r"^\s*:[\w-]+:.*", "", line) for line in lines[start:end]]
            lines[start] = lines[end - 1] = "$$"
        elif block.type in ("fence", "code_block") and not is_in_display:
            lines[start:end] = [""] * (end - start)
        elif block.type == "blockquote_open":
            lines[start:end] = [re.sub(r"^(\s*>)+", "", line) for line in lines[start:end]]
    return re.sub(
        MARKDOWN_SKIPPED,
        lambda f: f[0] if f[0][0] == "$" else blanked(f[0]),
        "\n".join(lines),
        flags=re.DOTALL,
    )


Span = tuple[int, int, int, int, bool]  # around the delimiters, within them, and if it is a display


def _delimited(text: str, macros: dict[str, Macro]) -> Iterator[Span]:
    opening, closing = (
        "|".join(
            re.escape(name)
            for name, macro in macros.items()
            if re.fullmatch(rf"\s*\\{word}\{{({ENVIRONMENTS})\*?\}}\s*", macro.body)
        )
        for word in ("begin", "end")
    )
    own = rf"|(?:{opening})\b(?P<own>.*?)(?:{closing})\b" if opening and closing else ""
    for found in re.finditer(DELIMITED + own, text, re.VERBOSE | re.DOTALL):
        if group := "environment" if found["environment"] else found.lastgroup:
            yield *found.span(), *found.span(group), group not in IN_LINE


def _in_rst(text: str) -> Iterator[Span]:
    from docutils import nodes
    from docutils.core import publish_doctree

    # Sphinx's own directives and options are unknown to docutils, which would drop their content.
    plain = re.sub(rf"(?m)^( *)\.\. (?!(?:{RST_KEPT})::)[\w:-]+::.*", r"\1.. container::\n", text)
    plain = re.sub(r"(?m)^ +:[\w-]+:( .*)?\n", "", plain)
    settings = {"file_insertion_enabled": False, "raw_enabled": False, "_disable_config": True}
    document = publish_doctree(
        plain, settings_overrides=settings | {"report_level": 5, "halt_level": 5}
    )
    position = 0
    for node in document.findall(lambda node: isinstance(node, nodes.math | nodes.math_block)):
        content = r"\s+".join(map(re.escape, node.astext().split()))
        is_display = isinstance(node, nodes.math_block)
        before = r"(?:\.\. math::\s*(?::[\w-]+:.*\s+)*|(?<=\s))" if is_display else "`"
        if content and (found := re.compile(f"{before}({content})").search(text, position)):
            yield *found.span(), *found.span(1), is_display
            position = found.end()


def _placed(text: str, spans: Iterator[Span]) -> Iterator[Passage]:
    line, counted, last = 1, 0, 0
    for start, end, first, stop, is_display in spans:
        line, counted = line + text.count("\n", counted, first), first
        content = re.sub(r"\\[\\%]|%[^\n]*", _unless_escaped, text[first:stop])
        # Where Markdown takes one backslash for itself, authors write \\{ and \\\\.
        if r"\\\\" in text or r"\_" in content:
            content = re.sub(r"(?<!\\)\\(\\[{}])", r" \1", content)
        if content.strip():
            yield Passage(content, line, None, is_display, text[last:start])
        last = end
