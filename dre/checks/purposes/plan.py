"""The formulas that the user named, with their variables in the sampled rows."""

from dataclasses import dataclass
from functools import partial

from dre.checks.purposes.design import Variable
from dre.checks.purposes.formula import Factor, Formula
from dre.checks.syntax import Malformed
from dre.checks.usable import absent_among
from dre.columns.cells import Cells
from dre.columns.raw import RawTable
from dre.features.comparison import Comparison


@dataclass(frozen=True, repr=False)
class Plan:
    formulas: tuple[Formula, ...]  # The target's comes last, if there is one.
    variables: dict[Factor, Variable]  # A factor whose column the other table lacks has none.

    @classmethod
    def of(cls, comparison: Comparison, cells: tuple[RawTable, RawTable], role: str) -> Plan:
        settings, encoding, descriptions = comparison.settings, comparison.encoding, comparison.descriptions
        if descriptions is None:
            return cls((), {})
        if settings.by is not None:
            descriptions.compared(settings.by, "by")
        usable = [
            each.name
            for each in comparison.columns
            if each.role in ("compared", "absent") and each.kind not in ("key", "text")
        ]
        reads = tuple(partial(_read, comparison, table, side) for side, table in enumerate(cells))
        formulas, variables = [], {}
        for text in [*dict.fromkeys(settings.analyses), *([None] if settings.target is not None else [])]:
            try:
                formula = (
                    Formula.read(text, encoding.real_names, usable)
                    if text is not None
                    else Formula.for_target(descriptions.compared(settings.target or "", "target"), usable)
                )
                for factor in formula.factors:
                    if texts := [name for name in factor.expression.columns if name in descriptions.lengths]:
                        raise Malformed(f"names {texts[0]!r}, which holds free text")
                    if factor not in variables and not absent_among(factor.expression.columns, comparison):
                        secrets = (encoding.readers[name].column.secret for name in factor.expression.columns)
                        variables[factor] = Variable.of(
                            factor, reads, cells[0].units, next(filter(None, secrets), None)
                        )
            except Malformed as fault:
                raise fault.as_error("analysis", text or "") from None
            formulas.append(formula)
        return cls(tuple(formulas), variables)

    def absent(self, formula: Formula) -> list[str]:
        return [factor.name for factor in formula.factors if factor not in self.variables]


def _read(comparison: Comparison, table: RawTable, side: int, name: str) -> Cells:
    return comparison.encoding.readers[name].read(table, side)
