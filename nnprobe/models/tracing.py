"""Traced programs: running one operation by operation, and telling two of them apart."""

import enum
import hashlib
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, Literal

# Takes an operation and its inputs, and gives its outputs.
Rule = Callable[[JaxprEqn, list[Any]], list[Any]]

# Stepping into the last two drops their derivatives, so it comes after differentiation.
ALL_CALLS = ("jit", "custom_jvp_call", "custom_vjp_call")
_PLAIN = (bool, int, float, str, type(None), np.dtype, np.generic, enum.Enum)
# Operations that run code which the program does not show.
_HIDDEN_CODE = ("pure_callback", "io_callback", "ffi_call")


def bind(eqn: JaxprEqn, inputs: Sequence[Any]) -> list[Any]:
    """Run an operation as it was traced."""
    with eqn.ctx.manager:
        result = eqn.primitive.bind(*inputs, **eqn.primitive.get_bind_params(eqn.params))
    return list(result) if eqn.primitive.multiple_results else [result]


def run(
    program: ClosedJaxpr,
    inputs: Sequence[Any],
    rule: Rule = bind,
    *,
    inline: Collection[str] = (),
    constant: Callable[[Any], Any] = lambda value: value,
) -> list[Any]:
    """Run a program's operations through ``rule``, stepping into the calls named in ``inline``.

    Each constant outside the calls passes through ``constant``, in the same order on every run.
    """
    jaxpr = program.jaxpr
    given = [*map(constant, program.consts), *inputs]
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], given, strict=True))

    def read(variables: Sequence[Any]) -> list[Any]:
        return [constant(_value(v)) if isinstance(v, Literal) else values[v] for v in variables]

    for eqn in jaxpr.eqns:
        if eqn.primitive.name in inline:
            inner = eqn.params["jaxpr" if "jaxpr" in eqn.params else "call_jaxpr"]
            results = run(inner, read(eqn.invars), rule, inline=inline)
        else:
            results = rule(eqn, read(eqn.invars))
        values.update(zip(eqn.outvars, results, strict=True))
    return read(jaxpr.outvars)


def rewritten(
    function: Callable,
    rule: Rule,
    inline: Collection[str],
    finish: Callable[[Any], Any] = lambda result: result,
) -> Callable:
    """``function`` of arrays, traced and then `run` through ``rule``."""

    def call(*args: Any) -> Any:
        program, shapes = jax.make_jaxpr(lambda *a: function(*a), return_shape=True)(*args)
        results = run(program, jax.tree.leaves(args), rule, inline=inline)
        return jax.tree.unflatten(jax.tree.structure(shapes), map(finish, results))

    return call


def trace(function: Callable, *args: Any, **options: Any) -> Any:
    """A fresh jaxpr of ``function``. Without the lambda, JAX could return a cached one."""
    with jax.default_matmul_precision("float32"), jax.default_prng_impl("threefry2x32"):
        return jax.make_jaxpr(lambda *a: function(*a), **options)(*args)


def is_number(constant: Any) -> bool:
    """Whether a program's constant is one float32 number."""
    return getattr(constant, "dtype", None) == np.float32 and not np.ndim(constant)


def numbers(program: ClosedJaxpr) -> list[np.float32]:
    """The constants for which `is_number` holds, in the order in which `run` meets them."""
    found: list[Any] = []
    run(
        program,
        [None] * len(program.jaxpr.invars),
        lambda eqn, _: [None] * len(eqn.outvars),
        constant=found.append,
    )
    return [np.float32(constant) for constant in found if is_number(constant)]


def fingerprint(programs: Sequence[ClosedJaxpr], *, with_numbers: bool = True) -> str | None:
    """A hash of all that the programs compute, which is the same in every process.

    It is None if they call code that cannot be seen. It can leave out their `numbers`.
    """
    words = [word for program in programs for word in _program_words(program, with_numbers)]
    if any(word in _HIDDEN_CODE for word in words):
        return None
    return hashlib.sha256("\n".join(words).encode()).hexdigest()[:32]


def array_fingerprint(tree: Any) -> str:
    """A hash of the arrays in a tree."""
    return hashlib.sha256("".join(map(_array, jax.tree.leaves(tree))).encode()).hexdigest()[:32]


def _value(literal: Any) -> Any:
    """A literal float as a NumPy number, so that it tells its type."""
    is_float = literal.aval.dtype == np.float32 and not literal.aval.shape
    return np.float32(literal.val) if is_float else literal.val


def _array(value: Any) -> str:
    if isinstance(value, jax.Array) and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
        value = jax.random.key_data(value)
    array = np.asarray(value)
    return f"{array.dtype}{array.shape}{hashlib.sha256(array.tobytes()).hexdigest()}"


def _program_words(program: Any, with_numbers: bool = True) -> Iterator[str]:
    """What a program does, without the names of functions or the addresses of objects."""
    jaxpr, positions = getattr(program, "jaxpr", program), dict[Any, int]()

    def constant(value: Any) -> str:
        return "number" if is_number(value) and not with_numbers else _array(value)

    def name(var: Any) -> str:
        if isinstance(var, Literal):
            return constant(_value(var))
        return f"{positions.setdefault(var, len(positions))}:{var.aval.str_short()}"

    yield from map(constant, getattr(program, "consts", ()))
    yield from map(name, [*jaxpr.constvars, *jaxpr.invars])
    for eqn in jaxpr.eqns:
        yield eqn.primitive.name
        yield from map(name, [*eqn.invars, *eqn.outvars])
        for key in sorted(eqn.params.keys() - {"name"}):
            yield from _setting_words(eqn.params[key])
    yield from map(name, jaxpr.outvars)


def _setting_words(value: Any) -> Iterator[str]:
    if isinstance(value, ClosedJaxpr | Jaxpr):
        yield from _program_words(value)
    elif isinstance(value, tuple | list):
        yield "("
        for item in value:
            yield from _setting_words(item)
        yield ")"
    elif isinstance(value, np.ndarray | jax.Array):
        yield _array(value)
    elif isinstance(value, _PLAIN):
        yield str(value)
    elif not re.search(r"0x[0-9a-f]{6}|Wrapped", text := repr(value)):
        # An object with an address is a custom derivative. A gradient's program shows that.
        yield text
