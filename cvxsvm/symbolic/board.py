"""A result that is lines of mathematics: plain text in a terminal, and typeset in Jupyter."""

from __future__ import annotations

from cvxsvm.symbolic.notation import LATEX, TEXT, Notation
from cvxsvm.tables import printable

Section = tuple[str, list[str]]  # a heading in words, and lines in the notation


class Board:
    def sections(self, notation: Notation) -> list[Section]:
        raise NotImplementedError

    def __repr__(self) -> str:
        paragraphs = [
            "\n".join([heading, *(f"  {line}" for line in lines)])
            for heading, lines in self.sections(TEXT)
        ]
        return printable("\n\n".join(paragraphs))

    def latex(self) -> str:
        """An `aligned` environment, to put inside \\[ … \\]. It needs amsmath."""
        paragraphs = []
        for heading, lines in self.sections(LATEX):
            rows = [f"& {LATEX.words(line)}" for line in heading.splitlines()]
            rows += [rf"& \quad {line}" for line in lines]
            paragraphs.append(" \\\\\n".join(rows))
        body = " \\\\[1ex]\n".join(paragraphs)
        return f"\\begin{{aligned}}\n{body}\n\\end{{aligned}}"

    def _repr_latex_(self) -> str:
        return f"$\\displaystyle {self.latex()}$"
