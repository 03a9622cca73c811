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
        """To paste into a document that uses amsmath. A page can break between the sections."""
        # The second & in flalign* pushes the lines to the left margin.
        return "\n".join(
            f"\\begin{{flalign*}}\n{rows} &\n\\end{{flalign*}}" for rows in self._latex_rows()
        )

    def _repr_latex_(self) -> str:
        body = " \\\\[1ex]\n".join(self._latex_rows())
        return f"$\\displaystyle \\begin{{aligned}}\n{body}\n\\end{{aligned}}$"

    def _latex_rows(self) -> list[str]:
        """The rows of each section."""
        paragraphs = []
        for heading, lines in self.sections(LATEX):
            rows = [f"& {LATEX.words(line)}" for line in heading.splitlines()]
            rows += [rf"& \quad {line}" for line in lines]
            paragraphs.append(" \\\\\n".join(rows))
        return paragraphs
