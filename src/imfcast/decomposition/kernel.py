"""The compiled core of EMD and ICEEMDAN.

Sifting follows Rilling, Flandrin and Goncalves (2003), and ICEEMDAN follows Colominas, Schlotthauer and
Torres (2014). `tests/plain_iceemdan.py` is the slow, readable twin of this file.

Everything compiled lives in one file because numba's disk cache notices changes to that file alone. No
function holds the GIL, so callers get all cores from an ordinary thread pool.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic, models, overload, register_model

from imfcast.arrays import Floats, Ints, Mask

MAX_SIFTS = 2000
LANES = 8
_MANY = 16  # samples that are compared at once
_FEW = 4  # samples, which most pieces of the first mode do not exceed
_BLOCK = 64  # samples whose rises fit in one integer
_u = np.uint64  # an unsigned index spares numba's test for a negative one

_F = TypeVar("_F", bound=Callable[..., Any])
_OPTIONS: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy"}


def _entry(function: _F) -> _F:
    return cast(_F, njit(**_OPTIONS)(function))


def _inner(function: _F) -> _F:
    """For functions that allocate nothing: without numba's runtime they do not count references either."""
    options: dict[str, Any] = {"fastmath": {"contract"}, "_nrt": False, "forceinline": True}
    return cast(_F, njit(**_OPTIONS, **options)(function))


class _Vector(types.Type):
    """Floats that the processor handles at once, with + - * / and abs, and a scalar on the right or left.

    Spline pieces and their systems are mostly a few values long. The loops that a compiler vectorises spend
    that time on their prologues and on mispredicted exits.
    """

    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"imfcast.vector{width}")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(ir.DoubleType(), kind.width))  # type: ignore[no-untyped-call]


def _address(context: Any, builder: Any, signature: Any, arguments: Any, width: int) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    vector = ir.VectorType(ir.DoubleType(), width)
    return builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())


def _loader(width: int) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, width), align=8)

    return intrinsic(lambda _, array, at: (_Vector(width)(array, types.int64), emit))


def _emit_store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    builder.store(
        arguments[2], _address(context, builder, signature, arguments, signature.args[2].width), align=8
    )
    return context.get_dummy_value()


def _elementwise(emit: Callable[..., Any], result: Any = None) -> Any:
    """An operation on two vectors, or on a vector and a scalar."""

    def typed(_: Any, a: Any, b: Any) -> Any:
        kind = a if isinstance(a, _Vector) else b

        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            blank = ir.Constant(context.get_value_type(kind), None)
            first = ir.Constant(ir.VectorType(ir.IntType(32), kind.width), None)
            operands = [
                value
                if of == kind
                else builder.shuffle_vector(
                    builder.insert_element(blank, value, ir.IntType(32)(0)), blank, first
                )
                for of, value in zip(signature.args, arguments, strict=True)
            ]
            return emit(builder, *operands)

        return (result or kind)(*(of if of == kind else types.float64 for of in (a, b))), build

    return intrinsic(typed)


def _define(python: Callable[..., Any], instruction: str) -> None:
    compute = _elementwise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]))

    def choose(a: Any, b: Any) -> Any:
        return (lambda a, b: compute(a, b)) if isinstance(a, _Vector) or isinstance(b, _Vector) else None

    overload(python, strict=False)(choose)


def _comparison(test: str) -> Any:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(test, a, b), ir.IntType(a.type.count))
        return builder.zext(bits, ir.IntType(64))

    return _elementwise(emit, types.uint64)


def _emit_magnitude(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    vector = arguments[0].type
    function = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(vector, [vector]), f"llvm.fabs.v{vector.count}f64"
    )
    return builder.call(function, arguments)


for _python, _instruction in (
    (operator.add, "fadd"),
    (operator.sub, "fsub"),
    (operator.mul, "fmul"),
    (operator.truediv, "fdiv"),
):
    _define(_python, _instruction)
_pair, _few, _lanes, _many = map(_loader, (2, _FEW, LANES, _MANY))  # (array, index) -> vector
_store: Any = intrinsic(lambda _, array, at, vector: (types.void(array, types.int64, vector), _emit_store))
_magnitude: Any = intrinsic(lambda _, vector: (vector(vector), _emit_magnitude))
_greater, _equal = _comparison(">"), _comparison("==")  # bit j of the result is for lane j
_count_bits: Any = intrinsic(
    lambda _, bits: (types.int64(bits), lambda _, builder, __, bits: builder.ctpop(*bits))
)
_COUNTING = np.arange(float(LANES))

# The rows of the scratch array. Up to _SLOPE, the two envelopes' knots take turns: 2 k and 2 k + 1 for knot k.
_T, _Y, _INVERSE_WIDTH, _CHORD, _BELOW, _DIAGONAL, _ABOVE, _SLOPE, _CURVES = range(9)


@_inner
def _extrema_with_plateaus(h: Floats, at: Ints) -> int:
    count, direction, run_start = 0, 0, 0
    for i in range(1, h.size):
        if h[i] != h[i - 1]:
            step = 1 if h[i] > h[i - 1] else -1
            if step == -direction:
                at[count] = (run_start + i) // 2
                count += 1
            direction, run_start = step, i
    return count


@_inner
def find_extrema(h: Floats, at: Ints) -> int:
    """Write the positions of the interior extrema, which alternate in kind, and return their number.

    Like all that sift, it reads past the end of h, which must come from `scratch_for`.
    """
    if h.size < 3:
        return 0
    count, rising, level = 0, _u(h[1] > h[0]), False
    for start in range(0, h.size - 1, _BLOCK):
        inside = ~_u(0) >> _u(max(start + _BLOCK + 1 - h.size, 0))
        rises = _u(0)
        for part in range(0, _BLOCK, _MANY):
            here, following = _many(h, start + part), _many(h, start + part + 1)
            rises |= _greater(following, here) << _u(part)
            level |= _equal(following, here) != _u(0)
        turns = (rises ^ ((rises << _u(1)) | rising)) & inside
        rising = rises >> _u(_BLOCK - 1)
        while turns:
            at[_u(count)] = start + np.int64(trailing_zeros(turns))  # type: ignore[call-arg]
            count += 1
            turns &= turns - _u(1)
    return _extrema_with_plateaus(h, at) if level else count


@_inner
def _zero_crossings(h: Floats) -> int:
    count = int(h[0] == 0.0)
    for i in range(h.size - 1):
        a, b = h[_u(i)], h[_u(i + 1)]
        count += ((a > 0.0) & (b <= 0.0)) | ((a < 0.0) & (b >= 0.0))
    return count


@_inner
def _mirror(h: Floats, at: Ints, count: int, end: int) -> tuple[int, int, int]:
    """How to extend one end: the axis, and the range of extrema, counted inward, that is mirrored.

    Extremum -1 stands for the end sample itself.
    """
    base, inward = (0, 1) if end == 0 else (count - 1, -1)
    a, b = at[base], at[base + inward]
    if not (h[end] > h[b] if h[a] > h[b] else h[end] < h[b]):
        return end, -1, 3
    stop = min(count, 5)
    nearer_outermost = 2 * a - at[base + inward * (stop - 2)]
    if (nearer_outermost - end) * inward > 0:
        return end, 0, min(count, 4)
    return a, 1, stop


@_inner
def _knots(h: Floats, at: Ints, count: int, t: Floats, y: Floats) -> tuple[int, int]:
    """Write the knots of the envelopes through the even and the odd extrema, and return where each ends."""
    even, odd = 0, 1
    axis, first, stop = _mirror(h, at, count, 0)
    for j in range(stop - 1, first - 1, -1):
        i, slot = at[_u(j)] if j >= 0 else 0, odd if j & 1 else even
        t[_u(slot)], y[_u(slot)] = 2 * axis - i, h[_u(i)]
        even, odd = even + 2 * (~j & 1), odd + 2 * (j & 1)
    at[_u(count)] = 0  # so that there is a whole last pair
    for j in range(0, count, 2):
        i, k = at[_u(j)], at[_u(j + 1)]
        t[_u(even + j)], y[_u(even + j)], t[_u(odd + j)], y[_u(odd + j)] = i, h[_u(i)], k, h[_u(k)]
    even, odd = even + (count + 1) // 2 * 2, odd + count // 2 * 2
    axis, first, stop = _mirror(h, at, count, h.size - 1)
    for j in range(count - 1 - first, count - 1 - stop, -1):
        i, slot = at[_u(j)] if j < count else h.size - 1, odd if j & 1 else even
        t[_u(slot)], y[_u(slot)] = 2 * axis - i, h[_u(i)]
        even, odd = even + 2 * (~j & 1), odd + 2 * (j & 1)
    return even, odd


@_inner
def _spline_systems(s: Floats, size: int) -> None:
    """The inner rows of the tridiagonal systems for both splines' slopes."""
    t, y, chord, widths = s[_T], s[_Y], s[_CHORD], s[_BELOW]
    for i in range(0, size - 2, LANES):
        width = _lanes(t, i + 2) - _lanes(t, i)
        inverse = 1.0 / width
        _store(widths, i, width)
        _store(s[_INVERSE_WIDTH], i, inverse)
        _store(chord, i, (_lanes(y, i + 2) - _lanes(y, i)) * inverse)
    for i in range(2, size - 2, LANES):
        before, after = _lanes(widths, i - 2), _lanes(widths, i)
        _store(s[_DIAGONAL], i, 2.0 * (before + after))
        _store(s[_ABOVE], i, before)
        _store(s[_SLOPE], i, 3.0 * (after * _lanes(chord, i - 2) + before * _lanes(chord, i)))


@_inner
def _end_rows(s: Floats, first: int, stop: int, size: int) -> None:
    """One spline's not-a-knot conditions, and rows of identity up to `size`."""
    t, chord, below, diagonal, above, right = s[_T], s[_CHORD], s[_BELOW], s[_DIAGONAL], s[_ABOVE], s[_SLOPE]
    a, b, c, x, y, z = _u(first), _u(first + 2), _u(first + 4), _u(stop - 6), _u(stop - 4), _u(stop - 2)
    below[a] = above[z] = 0.0
    if c == z:  # three knots give a parabola
        diagonal[a] = above[a] = below[z] = diagonal[z] = 1.0
        right[a], right[z] = 2.0 * chord[a], 2.0 * chord[b]
    else:
        outer, inner = t[b] - t[a], t[c] - t[b]
        span = outer + inner
        diagonal[a], above[a] = inner, span
        right[a] = ((outer + 2.0 * span) * inner * chord[a] + outer * outer * chord[b]) / span
        outer, inner = t[z] - t[y], t[y] - t[x]
        span = outer + inner
        diagonal[z], below[z] = inner, span
        right[z] = ((outer + 2.0 * span) * inner * chord[y] + outer * outer * chord[x]) / span
    for i in range(stop, size, 2):
        below[_u(i)], diagonal[_u(i)], above[_u(i)], right[_u(i)] = 0.0, 1.0, 0.0, 0.0


@_inner
def _solve(s: Floats, size: int) -> None:
    """Thomas's algorithm on both systems at once, and from the slopes each piece's other coefficients.

    A pivot is the ratio of two leading minors. Their recurrence has no division for the next row to wait for.
    """
    below, diagonal, above, slopes = s[_BELOW], s[_DIAGONAL], s[_ABOVE], s[_SLOPE]
    carry = slope = _pair(_COUNTING, 0) * 0.0
    minor = one = carry + 1.0
    for i in range(0, size, 2):
        lower, upper = _pair(below, i), _pair(above, i)
        following = _pair(diagonal, i) * minor - lower * carry
        carry, pivot, minor = upper * minor, minor / following, following
        slope = _pair(slopes, i) * pivot - lower * pivot * slope
        _store(above, i, upper * pivot)
        _store(slopes, i, slope)
        if i & 62 == 62:  # the minors grow by a few times the knots' spacing in each row
            carry, minor = upper * pivot, one
    square, cube = below, above
    for i in range(size - 4, -1, -2):
        after, slope = slope, _pair(slopes, i) - _pair(above, i) * slope
        chord, inverse = _pair(s[_CHORD], i), _pair(s[_INVERSE_WIDTH], i)
        bend = (slope + after - 2.0 * chord) * inverse
        _store(slopes, i, slope)
        _store(square, i, (chord - slope) * inverse - bend)
        _store(cube, i, bend * inverse)


@_inner
def _evaluate(s: Floats, first: int, stop: int, n: int) -> None:
    """One spline at 0 .. n - 1. A piece may write past its end, where the next one writes over it."""
    t, y, slope, square, cube, curve = s[_T], s[_Y], s[_SLOPE], s[_BELOW], s[_ABOVE], s[_CURVES + first]
    counting, start = _lanes(_COUNTING, 0), 0
    while first < stop - 4 and t[_u(first + 2)] <= 0.0:
        first += 2
    while first < stop - 4 and t[_u(stop - 4)] >= n:
        stop -= 2
    t[_u(stop - 2)] = n
    head, tail = _few(_COUNTING, 0) - t[_u(first)], counting + (_FEW - t[_u(first)])
    for k in range(first, stop - 2, 2):
        i, end = _u(k), int(t[_u(k + 2)])
        c0, c1, c2, c3 = y[i], slope[i], square[i], cube[i]
        _store(curve, start, ((c3 * head + c2) * head + c1) * head + c0)
        start += _FEW
        while start < end:
            _store(curve, start, ((c3 * tail + c2) * tail + c1) * tail + c0)
            tail, start = tail + LANES, start + LANES
        head, tail, start = _few(_COUNTING, 0), counting + _FEW, end
    _store(curve, n, counting * 0.0)


@_inner
def _are_symmetric(one: Floats, other: Floats, n: int) -> bool:
    """Whether the envelopes' mean is small beside their distance: nearly everywhere, and nowhere large."""
    loose = 0
    for i in range(0, n, LANES):
        a, b = _lanes(one, i), _lanes(other, i)
        total, gap = _magnitude(a + b), _magnitude(a - b)
        loose += _count_bits(_greater(total, 0.05 * gap))
        if 20 * loose > n or _greater(total, 0.5 * gap):
            return False
    return True


@_inner
def _sift(h: Floats, at: Ints, s: Floats, limit: int) -> int:
    """Sift h in place until it is a mode, at most `limit` times, and return the number of steps taken."""
    n, one, other = h.size, s[_CURVES], s[_CURVES + 1]
    for step in range(limit):
        count = find_extrema(h, at)
        if count < 3:
            return step
        even, odd = _knots(h, at, count, s[_T], s[_Y])
        size = max(even, odd - 1)
        _spline_systems(s, size)
        _end_rows(s, 0, even, size)
        _end_rows(s, 1, odd, size)
        _solve(s, size)
        _evaluate(s, 0, even, n)
        _evaluate(s, 1, odd, n)
        if _are_symmetric(one, other, n) and abs(count - _zero_crossings(h)) <= 1:
            return step
        for i in range(0, n, LANES):
            _store(h, i, _lanes(h, i) - 0.5 * (_lanes(one, i) + _lanes(other, i)))
    return limit


@_entry
def scratch_for(n: int) -> tuple[Floats, Ints, Floats]:
    """The signal is followed by NaNs, which vectors read and write, and which neither rise nor stay level."""
    return np.full(n + _BLOCK + 1, np.nan)[:n], np.empty(n, np.int64), np.zeros((_CURVES + 2, n + 4 * LANES))


@_inner
def _copy(source: Floats, target: Floats) -> None:
    for i in range(source.size):
        target[_u(i)] = source[_u(i)]


@_entry
def take_modes(rests: Floats, negligible: Floats) -> Floats:
    """One step of plain EMD on each row: take its first mode out of it, and return that.

    A row with fewer than three extrema, or smaller than its `negligible`, is taken whole.
    """
    n = rests.shape[1]
    h, at, scratch = scratch_for(n)
    modes = rests.copy()
    for row in range(len(rests)):
        mode, rest, sizeable = modes[row], rests[row], 0
        for i in range(n):
            sizeable += abs(mode[_u(i)]) >= negligible[row]
        if sizeable:
            _copy(mode, h)
            _sift(h, at, scratch, MAX_SIFTS)
            _copy(h, mode)
        for i in range(n):
            rest[_u(i)] -= mode[_u(i)]
    return modes


@_entry
def sums_of_local_means(rests: Floats, noise: Floats, amplitudes: Floats, first_stage: bool) -> Floats:
    """For each rest, the sum over the rows of `noise` of the local mean of rest + amplitude * row."""
    n = rests.shape[1]
    h, at, scratch = scratch_for(n)
    totals = np.zeros(rests.shape)
    for signal in range(len(rests)):
        rest, amplitude, total = rests[signal], amplitudes[signal], totals[signal]
        for trial in range(noise.shape[0]):
            row = noise[trial]
            for i in range(n):
                h[_u(i)] = rest[_u(i)] + amplitude * row[_u(i)]
            # After the first stage, a copy that needs no sifting stands in for its own local mean.
            mode_share = 1.0 if _sift(h, at, scratch, MAX_SIFTS) > 0 or first_stage else 0.0
            for i in range(n):
                total[_u(i)] += rest[_u(i)] + amplitude * row[_u(i)] - mode_share * h[_u(i)]
    return totals


@_entry
def have_modes(rests: Floats, first_stage: bool) -> Mask:
    """Which rows have three extrema and, after the first stage, are not a mode already."""
    h, at, scratch = scratch_for(rests.shape[1])
    found = np.empty(len(rests), np.bool_)
    for signal in range(len(rests)):
        _copy(rests[signal], h)
        found[signal] = find_extrema(h, at) >= 3 if first_stage else _sift(h, at, scratch, 1) > 0
    return found
