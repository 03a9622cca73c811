"""What the audit of any one model says: pass or fail, by how much, and why."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from cvxsvm.oracle.candidate import Candidate
from cvxsvm.oracle.diagnosis import Diagnosis
from cvxsvm.oracle.measure import review
from cvxsvm.oracle.reproduction import audit_code
from cvxsvm.tables import Block, Code, Shown, Table


@dataclass(frozen=True, repr=False, eq=False)
class Verdict(Shown, ABC):
    """True when the candidate passes. `_found` is the model's own `Measurement`."""

    _found: Any
    tol: float

    @property
    @abstractmethod
    def diagnoses(self) -> tuple[Diagnosis, ...]: ...

    @property
    @abstractmethod
    def caution(self) -> str | None:
        """Set when a pass says little, as when w* is so short that a wrong w is within tol."""

    @property
    @abstractmethod
    def optimum(self) -> Any: ...

    @abstractmethod
    def _facts(self) -> list[tuple[str, str]]:
        """The problem, for the head of the report."""

    @property
    def candidate(self) -> Candidate:
        return self._found.candidate

    @property
    def error(self) -> float:
        return self._found.error

    @property
    def ok(self) -> bool:
        return self.error <= self.tol

    def __bool__(self) -> bool:
        return self.ok

    def to_dict(self) -> dict[str, Any]:
        return {
            "ok": self.ok,
            "error": self.error,
            "tol": self.tol,
            "errors": {part.name: float(part.error) for part in self._found.parts},
            "caution": self.caution,
            "proof": self.optimum.proof,
            "diagnoses": [{"code": d.code, "message": d.message} for d in self.diagnoses],
            "explained_by": None,
        }

    def _explanation(self) -> list[str]:
        return []

    def blocks(self) -> list[Block]:
        blocks: list[Block] = [
            Table(self._facts()),
            *review(self._found.parts, self.tol),
            *map(str, self.diagnoses),
            *self._explanation(),
            *filter(None, [self.caution]),
        ]
        if not self.ok and (code := audit_code(self._found.problem, self.candidate, self.tol)):
            blocks += ["To reproduce:", Code(code)]
        return blocks
