"""The text of a formula: its parts, its syntax trees, and the names in them."""

import ast
import re
from collections.abc import Callable
from functools import lru_cache
from itertools import accumulate
from keyword import iskeyword
from typing import Any, NamedTuple

_QUOTED = r"`[^`]*`|'[^']*'|\"[^\"]*\""
# Methods that reach across rows, and functions that do.
LAG_METHODS = {"shift", "diff", "pct_change", "rolling", "ewm", "expanding", "cumsum"}
_LAG_CALLS = "|".join(sorted(LAG_METHODS | {"lag", "lead", "lagmat", "roll", "ediff1d"}))


def quoted(name: str) -> str:
    """Return a column's name as a formula must write it."""
    return name if name.isidentifier() and not iskeyword(name) else f"Q({name!r})"


def unquoted(text: str) -> str:
    """Blank out quoted names and strings. Everything else keeps its place."""
    return re.sub(_QUOTED, lambda match: " " * len(match[0]), text)


def split_outside(text: str, marks: str) -> list[str]:
    """Split at each of ``marks`` that is outside brackets and quotes."""
    depth, cuts = 0, [-1]
    for place, letter in enumerate(unquoted(text)):
        depth += (letter in "([{") - (letter in ")]}")
        if depth == 0 and letter in marks:
            cuts.append(place)
    return [text[a + 1 : b].strip() for a, b in zip(cuts, [*cuts[1:], None], strict=True)]


def sides(formula: str | None) -> tuple[str, str]:
    """Return the text before and after the tilde. Without one, there is no left-hand side."""
    left, *right = split_outside(formula or "", "~")
    return (left, "~".join(right)) if right else ("", left)


def has_bar(formula: str | None) -> bool:
    """Whether a formula has a bar outside brackets, as in ``y ~ x | firm``."""
    return len(split_outside(formula or "", "|")) > 1


def has_lags(formula: str | None) -> bool:
    """Whether a formula calls for a lag, a difference or a running summary."""
    return re.search(rf"\b({_LAG_CALLS})\(", unquoted(formula or "")) is not None


@lru_cache(1024)
def parse(code: str, caret: str = "^") -> Any:
    """Return the syntax tree of an expression, with `backticks` as ``Q()`` and ^ as ``caret``."""

    def python(match: re.Match[str]) -> str:
        return {"`": f"Q({match[0][1:-1]!r})", "^": caret}.get(match[0][0], match[0])

    code = re.sub(rf"{_QUOTED}|\^", python, code.replace("\n", " ").strip())
    try:
        return ast.parse(code, mode="eval").body
    except SyntaxError as error:
        pointer = " " * max((error.offset or len(code)) - 1, 0) + "^"
        raise ValueError(f"the formula cannot be read ({error.msg}):\n{code}\n{pointer}") from None


def parse_or_none(code: str) -> ast.expr | None:
    """Return the syntax tree, or None for what only a formula engine can read."""
    try:
        return parse(code)
    except ValueError:
        return None


def _is_balanced(text: str) -> bool:
    return min(accumulate((c == "(") - (c == ")") for c in unquoted(text)), default=0) >= 0


@lru_cache(256)
def factors_in(formula: str) -> tuple[ast.expr, ...]:
    """Return the expressions that the operators of a linear model's formula join."""
    found: list[ast.expr] = []
    for code in split_outside(formula.replace("%in%", ":"), "~+-*/:^"):
        if code.startswith("(") and code.endswith(")") and _is_balanced(code[1:-1]):
            found += factors_in(code[1:-1])
        elif (node := parse_or_none(code)) is not None:
            found.append(node)
    return tuple(found)


def callee(node: Any) -> str:
    """Return the name of the plain function that ``node`` calls, or nothing."""
    return getattr(node.func, "id", "") if isinstance(node, ast.Call) else ""


def column_name(node: Any) -> str | None:
    """Return the name in ``x`` or ``Q("x")``, and None for any other expression."""
    if callee(node) == "Q" and node.args and isinstance(node.args[0], ast.Constant):
        return str(node.args[0].value)
    return node.id if isinstance(node, ast.Name) else None


def unwrapped(node: Any) -> ast.expr:
    """Return the ``x`` of ``C(x, ...)`` or ``I(x)``."""
    return unwrapped(node.args[0]) if callee(node) in ("C", "I") and node.args else node


class Names(NamedTuple):
    """The variables that expressions use, and the functions that they call, in order."""

    variables: tuple[str, ...]
    functions: tuple[str, ...]


@lru_cache(1024)
def names_in(*nodes: ast.AST) -> Names:
    """Return the names in expressions, other than those that a lambda or a loop binds.

    Examples
    --------
    >>> names_in(parse("np.log(`a b`) + f(x.apply(lambda v: v))"))
    Names(variables=('np', 'a b', 'x'), functions=('f',))
    """
    variables: dict[str, None] = {}
    functions: dict[str, None] = {}
    pending, bound = list(reversed(nodes)), set()
    while pending:
        if (name := column_name(node := pending.pop())) is not None:
            variables[name] = None
            if isinstance(getattr(node, "ctx", None), ast.Store):
                bound.add(name)
            continue
        parts = list(ast.iter_child_nodes(node))
        if callee(node):
            functions[callee(node)], parts = None, parts[1:]
        elif isinstance(node, ast.arg):
            bound.add(node.arg)
        pending += reversed(parts)
    return Names(*(tuple(n for n in names if n not in bound) for names in (variables, functions)))


def rewritten(node: Any, change: Callable[[Any], Any]) -> Any:
    """Return a copy in which ``change`` replaces each largest part for which it is not None.

    It is not offered the function or method of a call.
    """
    if isinstance(node, list):
        return [rewritten(item, change) for item in node]
    if not isinstance(node, ast.AST) or not node._fields:
        return node
    if isinstance(node, ast.expr) and (new := change(node)) is not None:
        return new
    if isinstance(node, ast.Call):
        function: Any = node.func
        if isinstance(function, ast.Attribute):
            function = ast.Attribute(rewritten(function.value, change), function.attr, ast.Load())
        elif not callee(node):
            function = rewritten(function, change)
        return ast.Call(function, *rewritten([node.args, node.keywords], change))
    return type(node)(*(rewritten(getattr(node, field, None), change) for field in node._fields))
