"""Functions that columns have no exact way to do. Python calls them, once for each distinct input.

The rest of the user's function stays compiled.
"""

import hashlib
import json
import math
import operator
import os.path
import re
import unicodedata
import urllib.parse
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from keyfold.compiler import ir
from keyfold.compiler.operations.table import anything, fixed, last_resort, name_of, operation, text
from keyfold.compiler.operations.text import TEXTS
from keyfold.compiler.packing import packed
from keyfold.compiler.paths import Path
from keyfold.compiler.refusals import Refusal
from keyfold.compiler.symbols import BOOL, FLOAT, INT, TEXT, Column, Symbol, kind_of


def called(dtype: Any, function: Any, path: Path, /, *arguments: Any, **named: Any) -> Column:
    if any(isinstance(value, Symbol) for value in named.values()):
        raise Refusal("a keyword argument is compiled only if it is a constant")
    if any(type(each) in (set, frozenset) for each in arguments):
        raise Refusal("only Python knows the order of a set")
    operands = tuple(packed(path, x) if isinstance(x, Symbol) else x for x in arguments)
    result = Column(path.new_name(), dtype)
    path.add(ir.CallPython(result, partial(function, **named) if named else function, operands))
    path.guard(lambda x: x.is_not_null(), result)
    return result


def by_python(dtype: Any, *functions: Any) -> None:
    for function in functions:
        last_resort(function, anything, partial(called, dtype, function))


def _named(owner: Any, names: str) -> list[Any]:
    return [getattr(owner, name) for name in names.split()]


by_python(TEXT, str, repr, format, chr, hex, bin, json.dumps, unicodedata.normalize)
by_python(TEXT, *_named(str, "title casefold swapcase zfill center ljust rjust expandtabs format"))
by_python(
    TEXT, *_named(str, "capitalize replace strip lstrip rstrip translate"), re.Pattern.sub, re.sub
)
by_python(TEXT, *_named(urllib.parse, "quote quote_plus unquote unquote_plus"))
by_python(TEXT, os.path.basename, os.path.dirname)
by_python(TEXTS, *_named(str, "split rsplit splitlines"), re.Pattern.split, re.split)
by_python(BOOL, *_named(str, "istitle isascii isidentifier isprintable startswith endswith"))
by_python(BOOL, str.isupper, str.islower, str.isnumeric)
by_python(BOOL, *_named(math, "isnan isinf isfinite isclose"), float.is_integer)
by_python(INT, int, *_named(str, "find rfind index rindex count"), *_named(math, "gcd trunc isqrt"))
by_python(FLOAT, *_named(math, "log log2 log10 log1p exp pow fabs fmod hypot dist fsum"))
by_python(FLOAT, *_named(math, "sin cos tan asin acos atan atan2 tanh radians degrees"))


def _by_types(function: Any, dtypes: Callable[..., Any]) -> None:
    def write(path: Path, *arguments: Any) -> Column:
        if (dtype := dtypes(*arguments)) is None:
            raise Refusal(f"`{name_of(function)}` isn't compiled for these values")
        return called(dtype, function, path, *arguments)

    last_resort(function, anything, write)


def _of_numbers(*values: Any) -> Any:
    kinds = set(map(kind_of, values))
    return None if not kinds <= {int, float} else FLOAT if float in kinds else INT


_function: Any
for _function in operator.pow, pow, operator.floordiv:
    _by_types(_function, _of_numbers)
_by_types(operator.mod, lambda a, b: TEXT if kind_of(a) is str else _of_numbers(a, b))
_by_types(operator.mul, lambda a, b: TEXT if {kind_of(a), kind_of(b)} == {str, int} else None)
_by_types(round, lambda value, digits=None, *_: INT if digits is None else _of_numbers(value))
_by_types(re.Pattern.findall, lambda x, *_: TEXTS if getattr(x, "groups", 2) < 2 else None)


@dataclass(frozen=True)
class Derived(Symbol):
    """The bytes of a text, or their hash object. Making it can't fail, so that is put off."""

    text: Column
    make: Callable[[str], Any]

    @property
    def kind(self) -> type:
        return type(self.make(""))


@operation(str.encode, text)
@operation(str.encode, text, lambda name: type(name) is str and name.lower() in ("utf-8", "utf8"))
def _encoded(path: Path, value: Column, name: str = "") -> Derived:
    return Derived(value, str.encode)


def _of_bytes(value: Any) -> bool:
    return isinstance(value, Derived) and value.kind is bytes


def _then(function: Any, given: Derived) -> Callable[[str], Any]:
    return lambda value: function(given.make(value))


def _finished(dtype: Any, function: Any, path: Path, given: Derived) -> Column:
    return called(dtype, _then(function, given), path, given.text)


for _function in _named(hashlib, "md5 sha1 sha256 sha512"):
    operation(_function, _of_bytes)(
        partial(lambda function, path, x: Derived(x.text, _then(function, x)), _function)
    )
_HEX = type(hashlib.sha256()).hexdigest
operation(_HEX, fixed(Derived))(partial(_finished, TEXT, _HEX))
for _function in len, zlib.crc32, zlib.adler32:
    operation(_function, _of_bytes)(partial(_finished, INT, _function))
