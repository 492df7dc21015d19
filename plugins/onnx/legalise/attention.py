"""ONNX Runtime's own ops for attention. Heads are `[batch, head, place, size]`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ....extend import Ints, Legaliser, Value, core, require, same
from ....extend import compositions as c
from . import caches
from .microsoft import matmul_integer_to_float, padded, plus
from .table import legalises, op_type, wants

_ROTARY_BASE = 10000.0


def _heads(x: Value, count: int) -> Value:
    require(x.rank == 3, f"{x.spec} must be a batch of sequences")
    require(count > 0 and x.shape[2] % count == 0, f"{x.spec} does not have {count} heads")
    return c.transpose(c.reshape(x, (*x.shape[:2], count, x.shape[2] // count)), (0, 2, 1, 3))


def _joined(y: Value) -> Value:
    batch, heads, count, size = y.shape
    return c.reshape(c.transpose(y, (0, 2, 1, 3)), (batch, count, heads * size))


def _scores(query: Value, key: Value, scale: float) -> Value:
    return c.matmul(query, c.moveaxis(key, -1, -2)) * (scale or query.shape[-1] ** -0.5)


def _rotated(x: Value, cos: Value, sin: Value, interleaved: int = 0) -> Value:
    """`cos` and `sin` are `[batch, place, pair]`. Elements past the pairs stay as they are."""
    half, pair_axis = cos.shape[-1], -1 if interleaved else -2
    require(2 * half <= x.shape[-1], f"{half} pairs do not fit in a head of {x.shape[-1]}")
    turned, rest = c.split(x, [2 * half, x.shape[-1] - 2 * half], -1)
    pairs = c.reshape(turned, (*x.shape[:3], *((half, 2) if interleaved else (2, half))))
    cos, sin = (c.unsqueeze(c.cast(each, x.dtype), (1, pair_axis)) for each in (cos, sin))
    signs = c.along(x.builder.constant([-1, 1], x.dtype), pairs, pair_axis)
    y = c.reshape(pairs * cos + c.flip(pairs, pair_axis) * (sin * signs), turned.shape)
    return c.concat([y, rest], -1) if rest.shape[-1] else y


def _angles(tables: Sequence[Value], positions: Value) -> list[Value]:
    return [c.take(table, positions, 0, negative=False) for table in tables]


@legalises("com.microsoft.RotaryEmbedding", ignores=("scale", "is_packed_batching"))
def rotary_embedding(
    b: Legaliser,
    x: Value,
    positions: Value,
    *tables: Value,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
) -> Value:
    """One position is that of the first token."""
    require(len(tables) == 2 and tables[0].rank == 2, "it needs tables of cosines and of sines")
    pairs = rotary_embedding_dim // 2 or tables[0].shape[1]
    heads = x if x.rank == 4 else _heads(x, num_heads or x.shape[-1] // (2 * pairs))
    if positions.rank < 2:
        positions = c.reshape(positions, (1, 1)) + c.arange(b, heads.shape[2])
    cos, sin = (c.slice_axis(each, -1, 0, pairs) for each in _angles(tables, positions))
    y = _rotated(heads, cos, sin, interleaved)
    return y if x.rank == 4 else _joined(y)


@legalises("com.microsoft.GroupQueryAttention", limit="with a cache of floats that evicts nothing")
def group_query_attention(
    b: Legaliser,
    *operands: Value,
    causal: int = 1,
    do_rotary: int = 0,
    kv_num_heads: int,
    local_window_size: int = -1,
    num_heads: int,
    qk_output: int = 0,
    rotary_interleaved: int = 0,
    scale: float = 0.0,
    smooth_softmax: int = 0,
    softcap: float = 0.0,
) -> tuple[Value, ...]:
    query, key, value, *pasts, last, total, cos, sin, positions, bias, sink = padded(operands, 12)
    require(kv_num_heads > 0 and num_heads % kv_num_heads == 0, "its heads must form equal groups")
    require(all(x is not None for x in (last, total)), "it needs the lengths of its sequences")
    counts = num_heads, kv_num_heads, kv_num_heads
    if key is None:
        query, key, value = c.split(_heads(query, sum(counts)), counts, 1)
    else:
        query, key, value = map(_heads, (query, key, value), counts)
    (batch, _, count, _), total = query.shape, c.size_from(total, "the total length")

    def spans() -> list[Value]:
        ends = core.check_index(c.cast(c.reshape(last, (batch,)), np.int64), size=total)
        starts = core.max(ends + 1 - count, 0)
        return [ends, starts, c.unsqueeze(starts, 1) + c.arange(b, count)]

    ends, starts, places = b.once(("spans", last.ssa, total, count), spans)
    if do_rotary:
        require(all(x is not None for x in (cos, sin)), "it needs tables of cosines and of sines")
        if positions is not None:
            from_first = c.slice_axes(positions, {0: slice(1), 1: slice(1)}) + c.arange(b, count)
            positions = core.select(core.eq(b.constant(total), count), from_first, positions)
        angles = _angles((cos, sin), places if positions is None else positions)
        query, key = (_rotated(x, *angles, rotary_interleaved) for x in (query, key))  # type: ignore

    def present(past: Value | None, new: Value) -> Value:
        if past is None:
            past = b.full((*new.shape[:2], 0, new.shape[3]), 0, new.dtype)
        new = c.cast(new, past.dtype)
        if b.usually_equal(total, past.shape[2] + count):
            return caches.appended(b, past, new, starts)
        return caches.in_room(b, past, new, starts, total)

    presents = list(map(present, pasts, (key, value)))
    held = (c.cast(c.slice_axis(x, 2, 0, total), query.dtype) for x in presents)
    key, value = (c.repeat(x, num_heads // kv_num_heads, 1) for x in held)
    scores = _scores(query, key, scale)
    scores = core.tanh(scores / softcap) * softcap if softcap else scores
    if bias is not None:
        scores = scores + c.slice_axis(bias, -1, 0, total)
    own = c.unsqueeze(c.cast(places, np.int32), (1, 3))
    end = c.unsqueeze(c.cast(ends, np.int32), (1, 2, 3))
    keys = c.cast(c.arange(b, total), np.int32)
    seen = keys <= (core.min(own, end) if causal else end)
    if local_window_size >= 0:
        seen = seen & (keys > core.min(own, end) - local_window_size)
    masked = core.select(seen, scores, -math.inf)
    if sink is None and smooth_softmax != 1:
        weights = c.softmax(masked)
    else:
        weights = _softmax_with_sink(
            masked, b.constant([0], scores.dtype) if sink is None else sink
        )
    y = _joined(c.matmul(weights, value))
    return y, *presents, *([core.select(seen, scores, 0), weights][qk_output - 1 : qk_output])


def _softmax_with_sink(scores: Value, sink: Value) -> Value:
    """Each head has one more score, which takes its share of the weight and has no value."""
    sink = c.reshape(sink, (-1, 1, 1))
    peak = core.max(c.reduce(scores, "max", -1, True), sink)
    powers = core.exp(scores - peak)
    return powers * (1 / (c.reduce(powers, "add", -1, True) + core.exp(sink - peak)))


def _kept(mask: Value, scores: Value, first: Value) -> Value:
    """A mask is each row's length, its end and start, or a flag for each key or each pair."""
    batch, _, count, total = scores.shape
    if mask.rank == 4:
        rows = c.take(mask, first + c.arange(mask.builder, count), 2, negative=False)
        return c.slice_axis(rows, 3, 0, total) > 0
    if mask.rank > 1:
        return c.unsqueeze(_as_long(mask, total) > 0, range(1, 5 - mask.rank))
    key = c.iota(scores, -1, mask.dtype)
    fits = mask.size in (batch, 2 * batch, 3 * batch + 2)
    require(fits, f"the mask {mask.spec} does not suit a batch of {batch}")
    kept = key < c.along(c.slice_axis(mask, 0, 0, batch), key, 0)
    has_starts = mask.size == 2 * batch
    return (
        kept & (key >= c.along(c.slice_axis(mask, 0, batch, None), key, 0)) if has_starts else kept
    )


def _as_long(x: Value, total: int) -> Value:
    """A shared buffer has more places than a mask or a bias does."""
    extra = 0 if same(x.shape[-1], 1) else total - x.shape[-1]
    return c.pad(x, (0,) * x.rank, (*[0] * (x.rank - 1), extra))


def _attend(
    heads: Sequence[Value],
    masks: tuple[Value | None, Value | None],
    held: Value | None,
    *,
    scale: float = 0.0,
    unidirectional: int = 0,
    mask_filter_value: float = -10000.0,
) -> tuple[Value, Value]:
    """The result and the scores. `held` is how many keys of a shared buffer precede the new."""
    (query, key, value), (mask, bias), b = heads, masks, heads[0].builder
    key, value = (c.cast(x, query.dtype) for x in (key, value))
    count, total = query.shape[2], key.shape[2]
    first = b.constant(total - count) if held is None else held
    scores = plain = _scores(query, key, scale)
    if bias is not None:
        scores = scores + (bias if held is None else _as_long(bias, total))
    if mask is not None:
        zero = b.constant(0, scores.dtype)
        scores = scores + core.select(_kept(mask, scores, first), zero, mask_filter_value)
    if unidirectional and not same(count, 1):
        seen = c.iota(scores, -1) <= c.iota(scores, -2) + first
        scores = core.select(seen, scores, float(np.finfo(scores.dtype).min))
    if held is not None:
        scores = core.select(c.iota(scores, -1) < first + count, scores, -math.inf)
    return _joined(c.matmul(c.softmax(scores), value)), plain


def _remembered(pasts: Sequence[Value], news: Sequence[Value], held: Value | None) -> list[Value]:
    pairs = [(past, c.cast(new, past.dtype)) for past, new in zip(pasts, news, strict=True)]
    if held is None:
        return [c.concat(pair, 2) for pair in pairs]
    return [caches.written(past, new, held) for past, new in pairs]


def _count(x: Value | None) -> Value | None:
    return None if x is None else c.cast(c.reshape(x, ()), np.int64)


@legalises("com.microsoft.Attention", "com.microsoft.QAttention")
def attention(
    b: Legaliser,
    *operands: Value,
    mask_filter_value: float = -10000.0,
    num_heads: int,
    qkv_hidden_sizes: Ints = (),
    scale: float = 0.0,
    unidirectional: int = 0,
    do_rotary: int = 0,
    rotary_embedding_dim: int = 0,
    past_present_share_buffer: int = 0,
) -> tuple[Value, Value]:
    if op_type(b) == "Attention":
        x, w, bias, mask, past, score_bias, held = padded(operands, 7)
        projected = plus(c.matmul(x, w), bias)
    else:
        x, w, bias, x_scale, w_scale, mask, x_zero, w_zero, past = padded(operands, 9)
        projected = matmul_integer_to_float(b, x, w, x_scale, w_scale, x_zero, w_zero, bias)
        score_bias = held = None
    is_shared = bool(past_present_share_buffer) and past is not None
    require(not is_shared or held is not None, "a shared buffer needs past_sequence_length")
    held = _count(held if is_shared else None)
    query, key, value = (
        _heads(each, num_heads) for each in c.split(projected, qkv_hidden_sizes or 3, -1)
    )
    if do_rotary:
        size = rotary_embedding_dim or query.shape[-1]
        first = b.constant(0 if past is None else past.shape[3]) if held is None else held
        places = c.cast(c.reshape(first + c.arange(b, query.shape[2]), (1, -1, 1)), np.float32)
        angles = places * b.constant(_ROTARY_BASE ** (-np.arange(0, size, 2) / size), np.float32)
        query, key = (_rotated(each, core.cos(angles), core.sin(angles)) for each in (query, key))
    rest = [key, value] if past is None else _remembered(c.unstack(past), (key, value), held)
    options = {"unidirectional": unidirectional, "mask_filter_value": mask_filter_value}
    y, _ = _attend([query, *rest], (mask, score_bias), held, scale=scale, **options)  # type: ignore
    return y, c.stack(rest) if wants(b, 1) else y


@legalises("com.microsoft.MultiHeadAttention")
def multi_head_attention(
    b: Legaliser,
    *operands: Value,
    mask_filter_value: float = -10000.0,
    num_heads: int,
    scale: float = 0.0,
    unidirectional: int = 0,
) -> tuple[Value, ...]:
    *given, bias, mask, score_bias, past_key, past_value, held, beams = padded(operands, 10)
    inputs: list[Any] = [part for x in given if x is not None for part in _unpacked(x)]
    require(len(inputs) == 3, "it needs a query, a key and a value, which may be packed")
    if bias is not None:
        sizes = [x.shape[2] if x.rank == 3 else x.shape[1] * x.shape[3] for x in inputs]
        pairs = zip(inputs, c.split(bias, sizes), strict=True)
        inputs = [x + each if x.rank == 3 else x for x, each in pairs]
    query, *rest = (x if i and x.rank == 4 else _heads(x, num_heads) for i, x in enumerate(inputs))
    held = _count(None if past_key is None else held)
    presents = rest if past_key is None else _remembered((past_key, past_value), rest, held)
    read = presents
    if beams is not None and held is not None:
        read = [caches.of_beams(each, beams, held) for each in presents]
    options = {"unidirectional": unidirectional, "mask_filter_value": mask_filter_value}
    y, scores = _attend([query, *read], (mask, score_bias), held, scale=scale, **options)  # type: ignore
    return y, *presents, scores


def _unpacked(x: Value) -> list[Value]:
    """Packed parts are `[batch, place, head, part, size]`."""
    if x.rank != 5:
        return [x]
    return [c.reshape(part, (*x.shape[:2], x.shape[2] * x.shape[4])) for part in c.unstack(x, 3)]
