"""Working out an amount from a formula, such as "6 * 42 * 1.2", in decimals."""

import ast
import operator
import re
from decimal import Context, Decimal, DecimalException
from typing import Any

from keepwell_memory.errors import InvalidInputError

MAX_LENGTH = 200
MAX_AMOUNT = 10**15

_SIGNS = re.compile(r"[0-9.+*/() -]+")
_NUMBER = re.compile(r"[0-9.]+")
_LEADING_ZEROS = re.compile(r"(?<![0-9.])0+(?=[0-9])")
_OPERATIONS: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
}
_AS_JSON_HOLDS = Context(prec=15)
_MALFORMED = 'A formula has only numbers, brackets and + - * /, such as "6 * 42 * 1.2".'


def worked_out(formula: object) -> Decimal:
    """A formula's result, to the 15 digits that an amount may have."""
    if not isinstance(formula, str) or not _SIGNS.fullmatch(formula):
        raise InvalidInputError(_MALFORMED)
    if len(formula) > MAX_LENGTH:
        raise InvalidInputError(f"A formula may have {MAX_LENGTH} characters at most.")
    source = _LEADING_ZEROS.sub("", formula.strip())
    try:
        result = _value(ast.parse(source, mode="eval").body, source)
    except SyntaxError:
        raise InvalidInputError(_MALFORMED) from None
    except DecimalException:
        raise InvalidInputError("The formula divides by zero.") from None
    if abs(result) >= MAX_AMOUNT:
        raise InvalidInputError("The formula's result has more than 15 digits.")
    return _AS_JSON_HOLDS.plus(result)


def numbers(formula: str) -> list[Decimal]:
    """The numbers in a formula that has been worked out."""
    return [Decimal(number) for number in _NUMBER.findall(formula)]


def _value(node: ast.expr, source: str) -> Decimal:
    match node:
        case ast.Constant(int() | float()):  # Its text is exact, and a float isn't.
            return Decimal(source[node.col_offset : node.end_col_offset])
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATIONS:
            return Decimal(_OPERATIONS[type(sign)](_value(left, source), _value(right, source)))
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATIONS:
            return Decimal(_OPERATIONS[type(sign)](_value(operand, source)))
    raise InvalidInputError(_MALFORMED)
