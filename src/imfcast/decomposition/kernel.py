"""The compiled core of EMD and ICEEMDAN.

Sifting follows Rilling, Flandrin and Goncalves (2003), and ICEEMDAN follows Colominas, Schlotthauer and
Torres (2014). `tests/plain_iceemdan.py` is the slow, readable twin of this file.

Everything compiled lives in one file because numba's disk cache notices changes to that file alone. No
function holds the GIL, so callers get all cores from an ordinary thread pool.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from imfcast.arrays import Floats, Ints, Mask

MAX_SIFTS = 2000
LANES = 8
_BLOCK = 64
_u = np.uint64  # an unsigned index spares numba's test for a negative one

_F = TypeVar("_F", bound=Callable[..., Any])
_OPTIONS: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy"}


def _entry(function: _F) -> _F:
    return cast(_F, njit(**_OPTIONS)(function))


def _inner(function: _F) -> _F:
    """For functions that allocate nothing: without numba's runtime they do not count references either."""
    options: dict[str, Any] = {"fastmath": {"contract"}, "_nrt": False}
    return cast(_F, njit(**_OPTIONS, **options)(function))


def _emit_cubic(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    out, start, offset, *coefficients = arguments
    vector = ir.VectorType(ir.DoubleType(), LANES)
    first = ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)

    def spread(scalar: Any) -> Any:
        one = builder.insert_element(ir.Constant(vector, None), scalar, ir.IntType(32)(0))
        return builder.shuffle_vector(one, one, first)

    x = builder.fadd(spread(offset), ir.Constant(vector, [float(lane) for lane in range(LANES)]))
    value = spread(coefficients[3])
    for coefficient in reversed(coefficients[:3]):
        value = builder.fadd(
            builder.fmul(value, x, flags=["contract"]), spread(coefficient), flags=["contract"]
        )
    data = context.make_array(signature.args[0])(context, builder, out).data
    builder.store(value, builder.bitcast(builder.gep(data, [start]), vector.as_pointer()), align=8)
    return context.get_dummy_value()


def _type_cubic(_: Any, out: Any, start: Any, offset: Any, c0: Any, c1: Any, c2: Any, c3: Any) -> Any:
    return types.void(out, types.int64, *[types.float64] * 5), _emit_cubic


# out[start + j] = c0 + c1 x + c2 x^2 + c3 x^3 at x = offset + j, for LANES values of j in one vector store.
# Spline pieces are mostly shorter than that, and a loop over each spends its time on mispredicted exits.
_write_cubic: Any = intrinsic(_type_cubic)


def _emit_comparisons(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    vector = ir.VectorType(ir.DoubleType(), _BLOCK)
    here, following = (
        builder.load(builder.bitcast(builder.gep(data, [index]), vector.as_pointer()), align=8)
        for index in (arguments[1], builder.add(arguments[1], arguments[1].type(1)))
    )
    tests = (builder.fcmp_ordered(operator, following, here) for operator in (">", "=="))
    masks = [builder.bitcast(test, ir.IntType(_BLOCK)) for test in tests]
    return context.make_tuple(builder, signature.return_type, masks)


def _type_comparisons(_: Any, h: Any, start: Any) -> Any:
    return types.UniTuple(types.uint64, 2)(h, types.int64), _emit_comparisons


# Two masks over _BLOCK values of j: bit j says whether h rises from start + j, and whether it stays level.
_compare_block: Any = intrinsic(_type_comparisons)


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
    """Write the positions of the interior extrema, which alternate in kind, and return their number."""
    if h.size < 3:
        return 0
    count, rising, level = 0, _u(h[1] > h[0]), _u(0)
    whole = (h.size - 1) // _BLOCK * _BLOCK
    for start in range(0, whole, _BLOCK):
        rises, flats = _compare_block(h, start)
        turns = rises ^ ((rises << _u(1)) | rising)
        rising, level = rises >> _u(_BLOCK - 1), level | flats
        while turns:
            at[_u(count)] = start + np.int64(trailing_zeros(turns))  # type: ignore[call-arg]
            count += 1
            turns &= turns - _u(1)
    for i in range(whole, h.size - 1):
        rises, flats = _u(h[_u(i + 1)] > h[_u(i)]), _u(h[_u(i + 1)] == h[_u(i)])
        at[_u(count)] = i
        count += rising != rises
        rising, level = rises, level | flats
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
def _knots(h: Floats, at: Ints, count: int, kind: int, t: Floats, y: Floats) -> int:
    """Write the knots of one envelope, that through the extrema whose index has the parity `kind`."""
    m = 0
    axis, first, stop = _mirror(h, at, count, 0)
    for j in range(stop - 1, first - 1, -1):
        if j & 1 == kind:
            i = at[j] if j >= 0 else 0
            t[m], y[m] = 2 * axis - i, h[i]
            m += 1
    for j in range(kind, count, 2):
        i = at[_u(j)]
        t[_u(m)], y[_u(m)] = i, h[_u(i)]
        m += 1
    axis, first, stop = _mirror(h, at, count, h.size - 1)
    for j in range(first, stop):
        if (count - 1 - j) & 1 == kind:
            i = at[count - 1 - j] if j >= 0 else h.size - 1
            t[m], y[m] = 2 * axis - i, h[i]
            m += 1
    return m


# The rows of an envelope's scratch array.
_T, _Y, _INVERSE_WIDTH, _CHORD, _BELOW, _DIAGONAL, _ABOVE, _SLOPE, _CURVE = range(9)


@_inner
def _spline_system(s: Floats, m: int, size: int) -> None:
    """The tridiagonal system for a not-a-knot spline's slopes, padded to `size` with rows of identity."""
    t, y, inverse, chord = s[_T], s[_Y], s[_INVERSE_WIDTH], s[_CHORD]
    below, diagonal, above, right = s[_BELOW], s[_DIAGONAL], s[_ABOVE], s[_SLOPE]
    for i in range(m - 1):
        inverse[_u(i)] = 1.0 / (t[_u(i + 1)] - t[_u(i)])
        chord[_u(i)] = (y[_u(i + 1)] - y[_u(i)]) * inverse[_u(i)]
    for i in range(m - 2):
        before, after = t[_u(i + 1)] - t[_u(i)], t[_u(i + 2)] - t[_u(i + 1)]
        below[_u(i + 1)], diagonal[_u(i + 1)], above[_u(i + 1)] = after, 2.0 * (before + after), before
        right[_u(i + 1)] = 3.0 * (after * chord[_u(i)] + before * chord[_u(i + 1)])
    below[0] = above[m - 1] = 0.0
    if m == 3:
        diagonal[0] = above[0] = below[2] = diagonal[2] = 1.0
        right[0], right[2] = 2.0 * chord[0], 2.0 * chord[1]
    else:
        outer, inner = t[1] - t[0], t[2] - t[1]
        span = outer + inner
        diagonal[0], above[0] = inner, span
        right[0] = ((outer + 2.0 * span) * inner * chord[0] + outer * outer * chord[1]) / span
        outer, inner = t[m - 1] - t[m - 2], t[m - 2] - t[m - 3]
        span = outer + inner
        diagonal[m - 1], below[m - 1] = inner, span
        right[m - 1] = ((outer + 2.0 * span) * inner * chord[m - 2] + outer * outer * chord[m - 3]) / span
    for i in range(m, size):
        below[i], diagonal[i], above[i], right[i] = 0.0, 1.0, 0.0, 0.0


@_inner
def _solve_both(p: Floats, q: Floats, size: int) -> None:
    """Thomas's algorithm on both envelopes at once, so that each one's arithmetic hides the other's wait.

    A pivot is the ratio of two leading minors. Their recurrence has no division for the next row to wait for.
    """
    p_minor = q_minor = 1.0
    p_carry = q_carry = p_slope = q_slope = 0.0
    for k in range(size):
        i = _u(k)
        p_next = p[_DIAGONAL, i] * p_minor - p[_BELOW, i] * p_carry
        q_next = q[_DIAGONAL, i] * q_minor - q[_BELOW, i] * q_carry
        p_carry, q_carry = p[_ABOVE, i] * p_minor, q[_ABOVE, i] * q_minor
        p_pivot, q_pivot = p_minor / p_next, q_minor / q_next
        p_minor, q_minor = p_next, q_next
        p_slope = p[_SLOPE, i] * p_pivot - p[_BELOW, i] * p_pivot * p_slope
        q_slope = q[_SLOPE, i] * q_pivot - q[_BELOW, i] * q_pivot * q_slope
        p[_ABOVE, i], p[_SLOPE, i] = p[_ABOVE, i] * p_pivot, p_slope
        q[_ABOVE, i], q[_SLOPE, i] = q[_ABOVE, i] * q_pivot, q_slope
        if k & 15 == 15:  # the minors grow by a few times the knots' spacing in each row
            p_carry, q_carry, p_minor, q_minor = p[_ABOVE, i], q[_ABOVE, i], 1.0, 1.0
    for k in range(size - 2, -1, -1):
        i = _u(k)
        p_slope = p[_SLOPE, i] - p[_ABOVE, i] * p_slope
        q_slope = q[_SLOPE, i] - q[_ABOVE, i] * q_slope
        p[_SLOPE, i], q[_SLOPE, i] = p_slope, q_slope


@_inner
def _evaluate(s: Floats, m: int, n: int) -> None:
    """The spline at 0 .. n - 1. A piece may write past its end, where the next one writes over it."""
    t, y, inverse, chord, slope, curve = s[_T], s[_Y], s[_INVERSE_WIDTH], s[_CHORD], s[_SLOPE], s[_CURVE]
    square, cube = s[_BELOW], s[_ABOVE]  # free once the system is solved
    for k in range(m - 1):
        i = _u(k)
        bend = (slope[i] + slope[_u(k + 1)] - 2.0 * chord[i]) * inverse[i]
        square[i], cube[i] = (chord[i] - slope[i]) * inverse[i] - bend, bend * inverse[i]
    start = 0
    for k in range(m - 1):
        i = _u(k)
        stop = n if k == m - 2 else min(int(t[_u(k + 1)]), n)
        position = start
        while position < stop:
            _write_cubic(curve, position, position - t[i], y[i], slope[i], square[i], cube[i])
            position += LANES
        start = max(stop, 0)


@_inner
def _sift(h: Floats, at: Ints, scratch: Floats, limit: int) -> int:
    """Sift h in place until it is a mode, at most `limit` times, and return the number of steps taken."""
    n, p, q = h.size, scratch[0], scratch[1]
    one, other = p[_CURVE], q[_CURVE]
    for step in range(limit):
        count = find_extrema(h, at)
        if count < 3:
            return step
        p_knots, q_knots = _knots(h, at, count, 0, p[_T], p[_Y]), _knots(h, at, count, 1, q[_T], q[_Y])
        size = max(p_knots, q_knots)
        _spline_system(p, p_knots, size)
        _spline_system(q, q_knots, size)
        _solve_both(p, q, size)
        _evaluate(p, p_knots, n)
        _evaluate(q, q_knots, n)
        loose = wild = 0
        for k in range(n):
            i = _u(k)
            total, gap = abs(one[i] + other[i]), abs(one[i] - other[i])
            loose += total > 0.05 * gap
            wild += total > 0.5 * gap
        if wild == 0 and loose / n <= 0.05 and abs(count - _zero_crossings(h)) <= 1:
            return step
        for k in range(n):
            i = _u(k)
            h[i] -= 0.5 * (one[i] + other[i])
    return limit


@_entry
def _scratch(n: int) -> tuple[Floats, Ints, Floats]:
    return np.empty(n), np.empty(n, np.int64), np.empty((2, _CURVE + 1, n + 2 * LANES))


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
    _, at, scratch = _scratch(n)
    modes = rests.copy()
    for row in range(len(rests)):
        mode, rest, sizeable = modes[row], rests[row], 0
        for i in range(n):
            sizeable += abs(mode[_u(i)]) >= negligible[row]
        if sizeable:
            _sift(mode, at, scratch, MAX_SIFTS)
        for i in range(n):
            rest[_u(i)] -= mode[_u(i)]
    return modes


@_entry
def sums_of_local_means(rests: Floats, noise: Floats, amplitudes: Floats, first_stage: bool) -> Floats:
    """For each rest, the sum over the rows of `noise` of the local mean of rest + amplitude * row."""
    n = rests.shape[1]
    h, at, scratch = _scratch(n)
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
    h, at, scratch = _scratch(rests.shape[1])
    found = np.empty(len(rests), np.bool_)
    for signal in range(len(rests)):
        _copy(rests[signal], h)
        found[signal] = find_extrema(h, at) >= 3 if first_stage else _sift(h, at, scratch, 1) > 0
    return found
