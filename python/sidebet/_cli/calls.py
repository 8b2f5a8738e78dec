"""Built-in objects from text such as `MeanShift(0.45, along="g")`. The text is parsed, never run."""

import ast
from types import ModuleType
from typing import Any

from .._core import InputError
from .._read.piece import folded


def is_call(text: str, module: ModuleType) -> bool:
    return "(" in text and text.partition("(")[0] in module.__all__


def build(text: object, module: ModuleType) -> Any:
    """An object of this module. A bare name is a call with no arguments."""
    makers = {folded(name).replace("_", ""): getattr(module, name) for name in module.__all__}
    example = f"one of {', '.join(module.__all__)}, written as in Python"

    def value(node: ast.expr) -> Any:
        if isinstance(node, ast.List | ast.Tuple):
            return [value(item) for item in node.elts]
        return call(node) if isinstance(node, ast.Call) else ast.literal_eval(node)

    def call(node: ast.expr) -> Any:
        node = node if isinstance(node, ast.Call) else ast.Call(node, [], [])
        maker = makers.get(ast.unparse(node.func).rpartition(".")[2].lower().replace("_", ""))
        if maker is None:
            raise InputError(f"{text!r} must be {example}")
        return maker(*map(value, node.args), **{str(one.arg): value(one.value) for one in node.keywords})

    try:
        return call(ast.parse(str(text).strip(), mode="eval").body)
    except InputError:
        raise
    except TypeError as error:
        raise InputError(f"cannot use {text!r}: {error}") from None
    except SyntaxError, ValueError, RecursionError, MemoryError:
        raise InputError(f"cannot read {text!r}: it must be {example}, with names of columns in quotes") from None
