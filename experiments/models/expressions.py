"""The calls and the arithmetic of bilby's prior files, read without running anything."""

import ast
import math
import operator
from collections.abc import Callable
from typing import NamedTuple

_MODULES = ("", "np", "numpy", "math")
_CONSTANTS = {"pi": math.pi, "e": math.e, "inf": math.inf}
_FUNCTIONS: dict[str, Callable[[float], float]] = {
    "sqrt": math.sqrt,
    "exp": math.exp,
    "log": math.log,
    "log10": math.log10,
}
_SIGNS: dict[type, Callable[[float], float]] = {ast.UAdd: operator.pos, ast.USub: operator.neg}
_OPERATORS: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
}
# These arguments of bilby's priors change no probability.
_LABELS = ("name", "latex_label", "unit", "boundary", "label")


#: A number, or a list of numbers, of names or of further lists.
type Argument = float | tuple[Argument | str, ...]


class Call(NamedTuple):
    """A call such as `bilby.core.prior.Uniform(0, maximum=1)`, without its module and labels.

    Attributes
    ----------
    name
        What is called.
    arguments, named
        Its arguments by position, and those by name.
    """

    name: str
    arguments: tuple[Argument, ...]
    named: dict[str, Argument]


def evaluate(text: str) -> float | Call:
    """Read a number such as `np.pi / 4`, or a call whose arguments are such numbers or lists.

    Raises
    ------
    ValueError
        If the text is anything else. The message says which part.
    """
    try:
        # Only labels hold backslashes, and LaTeX such as \xi is no valid escape in Python.
        node = ast.parse(text.strip().replace("\\", "/"), mode="eval").body
        if isinstance(node, ast.Call) and _known_name(node.func) not in _FUNCTIONS:
            return _call(node)
        return _number(node)
    except (SyntaxError, ArithmeticError, RecursionError, MemoryError) as error:
        raise ValueError(getattr(error, "msg", None) or str(error)) from error


def _call(node: ast.Call) -> Call:
    arguments = list(node.args)
    while arguments and _is_label(arguments[-1]):
        arguments.pop()
    named = {
        str(each.arg): _argument(each.value) for each in node.keywords if each.arg not in _LABELS
    }
    return Call(ast.unparse(node.func).rpartition(".")[2], tuple(map(_argument, arguments)), named)


def _argument(node: ast.expr) -> Argument:
    if isinstance(node, ast.List | ast.Tuple):
        return tuple(map(_item, node.elts))
    return _number(node)


def _item(node: ast.expr) -> Argument | str:
    """Read an item of a list, which may also be a parameter's name, with or without quotes."""
    match node:
        case ast.Constant(value=str(name)):
            return name
        case ast.Name(id=name) if name not in _CONSTANTS:
            return name
    return _argument(node)


def _is_label(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str | None)


def _known_name(node: ast.expr) -> str:
    """A name without its prefix, if that is NumPy's or the math module's."""
    module, _, name = ast.unparse(node).rpartition(".")
    return name if module in _MODULES else ""


def _number(node: ast.expr) -> float:
    match node:
        case ast.Constant(value=int(value) | float(value)) if not isinstance(value, bool):
            return float(value)
        case ast.Name() | ast.Attribute() if _known_name(node) in _CONSTANTS:
            return _CONSTANTS[_known_name(node)]
        case ast.UnaryOp(op=sign, operand=operand) if type(sign) in _SIGNS:
            return _SIGNS[type(sign)](_number(operand))
        case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_number(left), _number(right))
        case ast.Call(func=func, args=[argument], keywords=[]) if _known_name(func) in _FUNCTIONS:
            return _FUNCTIONS[_known_name(func)](_number(argument))
    raise ValueError(f"{ast.unparse(node)} is not a number")
