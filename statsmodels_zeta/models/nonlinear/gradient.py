"""Exact derivatives of a formula by the chain rule.

With complex steps instead, a whole fit to 200,000 rows takes about twice the CPU time.
"""

import ast
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from types import CodeType
from typing import Any

import numpy as np
from scipy import special

from statsmodels_zeta.core.arrays import FloatArray

_BLOCK = 4096  # rows whose intermediate values stay in the cache

# For the value v of an operation on a and b: its code, then g times its derivative in each.
_RULES = {
    "Add": ("{a} + {b}", "{g}", "{g}"),
    "Sub": ("{a} - {b}", "{g}", "-{g}"),
    "Mult": ("{a} * {b}", "{g} * {b}", "{g} * {a}"),
    "Div": ("{a} / {b}", "{g} / {b}", "-{g} * {v} / {b}"),
    "Pow": ("{a} ** {b}", "{g} * {b} * {a} ** ({b} - 1.0)", "{g} * _special.xlogy({v}, {a})"),
    "USub": ("-{a}", "-{g}"),
    "_exp": ("_np.exp({a})", "{g} * {v}"),
    "_expm1": ("_np.expm1({a})", "{g} * _np.exp({a})"),
    "_log": ("_np.log({a})", "{g} / {a}"),
    "_log2": ("_np.log2({a})", "{g} / ({a} * _np.log(2))"),
    "_log10": ("_np.log10({a})", "{g} / ({a} * _np.log(10))"),
    "_log1p": ("_np.log1p({a})", "{g} / (1 + {a})"),
    "_sqrt": ("_np.sqrt({a})", "{g} / (2 * {v})"),
    "_sin": ("_np.sin({a})", "{g} * _np.cos({a})"),
    "_cos": ("_np.cos({a})", "-{g} * _np.sin({a})"),
    "_arctan": ("_np.arctan({a})", "{g} / (1 + {a} ** 2)"),
    "_tanh": ("_np.tanh({a})", "{g} / _np.cosh({a}) ** 2"),
    "_expit": ("_special.expit({a})", "{g} * {v} * _special.expit(-{a})"),
}


class _Tape:
    """Lines that evaluate an expression forwards, and then its derivatives backwards."""

    def __init__(self, params: Sequence[str]) -> None:
        self.lines: list[str] = []
        self.steps: dict[str, tuple[Sequence[str], list[str]]] = {}
        self.parts: dict[str, list[str]] = {name: [] for name in params}

    def _assign(self, code: str) -> str:
        self.lines.append(f"_v{len(self.lines)} = {code}")
        return f"_v{len(self.lines) - 1}"

    def forward(self, node: Any) -> str:
        """Return the name of the node's value. KeyError means an operation without a rule."""
        if isinstance(node, ast.Name):
            return node.id
        if self.parts.keys().isdisjoint(getattr(item, "id", "") for item in ast.walk(node)):
            return self._assign(ast.unparse(node))
        if isinstance(node, ast.Call) and len(node.args) == 1 and not node.keywords:
            key, operands = getattr(node.func, "id", ""), node.args
        else:
            key = type(getattr(node, "op", None)).__name__
            operands = [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]
        code, *slopes = _RULES[key]
        names = [self.forward(operand) for operand in operands]
        value = self._assign(code.format(a=names[0], b=names[-1]))
        self.steps[value] = slopes, names
        return value

    def backward(self, value: str, outer: str) -> None:
        """Pass the derivative ``outer`` of the whole in ``value`` down to the parameters."""
        if value in self.parts:
            self.parts[value].append(outer)
        slopes, names = self.steps.get(value, ((), []))
        for slope, name in zip(slopes, names, strict=True):
            if name in self.parts or name in self.steps:
                code = slope.format(g=outer, v=value, a=names[0], b=names[-1])
                self.backward(name, self._assign(code.removeprefix("1.0 * ")))


@lru_cache(256)
def _compile_gradient(
    code: str, params: tuple[str, ...], columns: tuple[str, ...]
) -> CodeType | None:
    tape = _Tape(params)
    try:
        tape.backward(tape.forward(ast.parse(code, mode="eval").body), "1.0")
    except KeyError:
        return None
    sums = [f"_out[{row}] = {' + '.join(parts)}" for row, parts in enumerate(tape.parts.values())]
    source = "\n ".join(
        [f"def _gradient(_out, {', '.join(params + columns)}):", *tape.lines, *sums]
    )
    return compile(source, "<gradient>", "exec")


def chain_rule(
    code: str,
    params: Sequence[str],
    columns: Mapping[str, Any],
    scope: Mapping[str, Any],
    count: int,
) -> Callable[[FloatArray], FloatArray] | None:
    """Return the Jacobian of ``code`` as a function, or None if an operation in it has no rule.

    Like the mean, it takes a column of values for each parameter, and then gives a matrix for each.
    """
    compiled = _compile_gradient(code, tuple(params), tuple(columns))
    if compiled is None:
        return None
    names = {**scope, "_np": np, "_special": special}
    exec(compiled, names)

    def gradient(values: FloatArray) -> FloatArray:
        rows = np.empty((len(params), *np.shape(values[0])[:-1], count))
        for start in range(0, count, _BLOCK):
            block = slice(start, start + _BLOCK)
            names["_gradient"](rows[..., block], *values, *(c[block] for c in columns.values()))
        return rows.transpose(*range(1, rows.ndim), 0)

    return gradient
