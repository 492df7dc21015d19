"""ONNX Runtime's ops for attention, and attention over a cache."""

import numpy as np
import pytest

import anchorfuse as af

RANDOM = np.random.default_rng(0)
F32, I32 = np.float32, np.int32
HEADS, GROUPS, SIZE = 6, 2, 16
slow = pytest.mark.slow


def floats(*shape):
    return RANDOM.standard_normal(shape, F32)


def tables(pairs):
    return np.cos(angles := floats(64, pairs)), np.sin(angles)


def grouped(models, count, past, lengths, *more, total=None, packed=False, **attributes):
    batch, total = len(lengths), total or max(lengths)
    parts = [floats(batch, count, n * SIZE) for n in (HEADS, GROUPS, GROUPS)]
    parts = [np.concatenate(parts, -1), None, None] if packed else parts
    pasts = [None if past is None else floats(batch, GROUPS, past, SIZE) for _ in range(2)]
    inputs = [*parts, *pasts, np.array(lengths, I32) - 1, I32(total), *more]
    heads = {"num_heads": HEADS, "kv_num_heads": GROUPS}
    return models.node("com.microsoft.GroupQueryAttention", inputs, (6,), 3, **heads, **attributes)


@pytest.mark.parametrize("engine", ["reference", pytest.param("compiled", marks=slow)])
@pytest.mark.parametrize(
    ("operands", "attributes"),
    [
        ((5, None, [5, 5]), {}),
        ((1, 6, [7, 3], *tables(8)), {"do_rotary": 1, "packed": True}),
        ((3, 4, [7], *tables(8)), {"do_rotary": 1, "rotary_interleaved": 1, "scale": 0.3}),
        ((1, 12, [7, 3]), {"softcap": 2.0}),
        ((6, 0, [6]), {"local_window_size": 3, "smooth_softmax": 1}),
        ((1, 9, [10], *tables(8), np.array([[20]]), floats(1, HEADS, 1, 10)), {"do_rotary": 1}),
        ((4, None, [4], *tables(8), np.array([[9, 3, 3, 1]])), {"do_rotary": 1}),
        ((2, 3, [5], None, None, None, None, floats(HEADS)), {}),
        ((4, None, [4]), {"causal": 0}),
        ((5, None, [5, 2]), {}),
    ],
)
def test_group_query_attention(models, engine, operands, attributes):
    models.agrees(*grouped(models, *operands, **attributes), engine)


@pytest.mark.parametrize(
    ("shape", "positions", "attributes"),
    [
        ((2, 3, 32), np.array([4]), {}),
        ((2, 2, 3, 16), np.array([[0, 5, 2], [9, 9, 1]]), {"interleaved": 1}),
        ((1, 3, 48), np.array([[0, 5, 2]]), {"num_heads": 2, "rotary_embedding_dim": 16}),
    ],
)
def test_rotary_embedding(models, shape, positions, attributes):
    inputs = [floats(*shape), positions, *tables(8)]
    models.agrees(*models.node("com.microsoft.RotaryEmbedding", inputs, **attributes))


def multi_head(models, inputs, outputs=1, **attributes):
    name = "com.microsoft.MultiHeadAttention"
    return models.node(name, inputs, (), outputs, num_heads=2, **attributes)


def test_packed_inputs_mean_what_separate_ones_do(models):
    packed, bias = floats(2, 3, 2, 3, 8), floats(48)
    parts = [packed[:, :, :, i].reshape(2, 3, 16) for i in range(3)]
    wanted = models.expected(*multi_head(models, [*parts, bias]))
    for inputs in ([packed, None, None], [parts[0], packed[:, :, :, 1:], None]):
        models.agrees(*multi_head(models, [*inputs, bias]), expected=wanted)


def test_a_shared_buffer_means_what_a_growing_cache_does(models):
    new, pasts = [floats(4, 2, 16) for _ in range(3)], floats(2, 4, 2, 9, 8)
    mask, beams = RANDOM.integers(0, 2, (4, 7), I32), RANDOM.integers(0, 2, (2, 2, 9), I32)
    rows = np.arange(4)[:, None] // 2 * 2 + beams.reshape(4, 9)
    turned = np.take_along_axis(pasts, rows[None, :, None, :, None], 1)
    for read, more in ((pasts, []), (turned, [beams])):
        inputs = [*new, None, mask, None]
        y, key, _ = models.expected(*multi_head(models, [*inputs, *read[..., :5, :]], 3))
        present = pasts[0].copy()
        present[:, :, 5:7] = key[:, :, 5:]
        shared = multi_head(models, [*inputs, *pasts, np.array([5], I32), *more], 2)
        models.agrees(*shared, expected=[y, present])


def test_the_other_forms_of_attention(models):
    def attention(*more, **attributes):
        return models.node(
            "com.microsoft.Attention", [x, w, bias, *more], num_heads=2, **attributes
        )

    x, w, bias, past = floats(2, 3, 16), floats(16, 48) / 4, floats(48), floats(2, 2, 2, 9, 8)
    mask = RANDOM.integers(0, 2, (2, 1, 9, 9), I32)
    short = attention(mask[:, 0, 4:7, :7], past[..., :4, :], outputs=2, unidirectional=1)
    y, _ = models.expected(*short)
    shared = attention(mask, past, None, I32(4), unidirectional=1, past_present_share_buffer=1)
    models.agrees(*shared, expected=[y])
    wanted = models.expected(*attention(np.array([3, 2], I32)))
    models.agrees(*attention(np.array([3, 2, 0, 3, 6, 0, 3, 6], I32)), expected=wanted)

    angles = np.arange(3)[:, None] * 1e4 ** -(np.arange(4) / 4)
    *turned, value = np.split(x @ w + bias, 3, -1)
    for i, part in enumerate(turned):
        inputs = [part, np.array([0]), F32(np.cos(angles)), F32(np.sin(angles))]
        [turned[i]] = models.expected(*models.node("com.microsoft.RotaryEmbedding", inputs))
    wanted = models.expected(*multi_head(models, [*turned, value]))
    models.agrees(*attention(do_rotary=1), expected=wanted)


KEPT = {"k0": "k1", "v0": "v1"}
DECODER = """g (float[b, new, 160] x, int64[b, all] mask, float[b, 2, ?, 16] k0,
                float[b, 2, ?, 16] v0) => (y, k1, v1) {
    sums = ReduceSum<keepdims = 0>(mask, one) less = Sub(sums, one) last = Cast<to = 6>(less)
    size = Shape<start = 1>(mask) total = Cast<to = 6>(size)
    y, k1, v1 = com.microsoft.GroupQueryAttention<num_heads = 6, kv_num_heads = 2, do_rotary = 1>(
        x, , , k0, v0, last, total, cos, sin) }"""


@slow
def test_a_padded_batch_is_decoded_in_place_on_one_variant(models):
    cos, sin = tables(8)
    path = models.write(DECODER, one=np.array([1]), cos=cos, sin=sin)
    model = af.compile(path, threads=2, cache=False, state=KEPT, disable="tight-arena")
    for lengths in ([20, 20], [20, 11]):
        state, mask = model.start(), (np.arange(20) < np.array(lengths)[:, None]).astype(int)
        cache = dict.fromkeys(KEPT, np.zeros((2, 2, 0, 16), F32))
        for count in (20, 1, 1):
            inputs = {"x": floats(2, count, 160), "mask": mask}
            y, cache["k0"], cache["v0"] = models.expected(path, inputs | cache)
            np.testing.assert_allclose(state(**inputs)[0], y, 1e-4, 1e-5)
            np.testing.assert_allclose(state["k0"], cache["k0"], 1e-4, 1e-5)
            mask = np.pad(mask, [(0, 0), (0, 1)], constant_values=1)
    assert model.variants == 1
    assert all(each.in_place for each in state._held.stepper.description.pairings)


@slow
@pytest.mark.parametrize(
    ("kind", "declared", "room", "engine"),
    [
        ("float", "?", 40, "compiled"),
        ("float", "40", 40, "reference"),
        ("float16", "40", 40, "compiled"),
        ("float16", "?", 0, "compiled"),
    ],
)
def test_a_cache_with_room_or_of_float16_is_updated_in_place(models, kind, declared, room, engine):
    dtype, error = (F32, 1e-4) if kind == "float" else (np.float16, 5e-3)
    cos, sin = (x.astype(dtype) for x in tables(8))
    text = DECODER.replace("float", kind).replace("?", declared)
    path, total = models.write(text, one=np.array([1]), cos=cos, sin=sin), 0
    cache = dict.fromkeys(KEPT, np.zeros((1, 2, room, 16), dtype))
    model = af.compile(path, engine=engine, cache=False, state=KEPT)
    state = model.start(**(cache if declared == "?" else {}))
    for count in (5, 1, 20, 1):
        total += count
        inputs = {"x": floats(1, count, 160).astype(dtype), "mask": np.ones((1, total), int)}
        y, cache["k0"], cache["v0"] = models.expected(path, inputs | cache)
        np.testing.assert_allclose(state(**inputs)[0], y, error, error)
        np.testing.assert_allclose(state["k0"], cache["k0"], error, error, strict=True)
    if engine == "compiled":
        assert all(each.in_place for each in state._held.stepper.description.pairings)
        kernels = state._held.stepper.kernels
        last_write = max(at for at, each in enumerate(kernels) if "core.scatter" in each.ops)
        assert all("core.matmul" in each.ops for each in kernels[last_write + 1 :])


HALF_CACHES = [
    """(float16[b, new, 32] x, float16[b, 2, old, 16] k0, float16[b, 2, old, 16] v0)
    => (y, k1, v1) { key = Mul(x, x)
    y, k1, v1 = com.microsoft.MultiHeadAttention<num_heads = 2>(x, key, x, , , , k0, v0) }""",
    """(float16[b, new, 32] x, float16[2, b, 2, old, 16] k0) => (y, k1) {
    y, k1 = com.microsoft.Attention<num_heads = 2, unidirectional = 1>(x, w, bias, , k0) }""",
    """(float16[b, new, 32] x, float16[2, b, 2, old, 16] k0) => (y, k1) {
    cut = Reshape(x, heads) q = Transpose<perm = [0, 2, 1, 3]>(cut) key = Mul(q, q)
    first = Gather(k0, zero) second = Gather(k0, one)
    k = Concat<axis = 2>(first, key) v = Concat<axis = 2>(second, q) y = Sub(k, v)
    low = Unsqueeze(k, front) high = Unsqueeze(v, front) k1 = Concat<axis = 0>(low, high) }""",
]


@slow
@pytest.mark.parametrize("text", HALF_CACHES, ids=["apart", "stacked", "plain"])
def test_other_float16_caches_grow_in_place_too(models, text):
    w, bias = (x.astype(np.float16) for x in (floats(32, 96) / 8, floats(96) / 8))
    path = models.write(f"g {text}", w=w, bias=bias, heads=[0, 0, 2, 16], zero=0, one=1, front=[0])
    kept = {name: output for name, output in KEPT.items() if name in text}
    state = af.compile(path, cache=False, state=kept).start()
    cache = dict.fromkeys(kept, np.zeros((2, 2, 2, 0, 16)[len(kept) - 1 :], np.float16))
    for count in (5, 1, 2):
        x = (floats(2, count, 32) / 2).astype(np.float16)
        y, *presents = models.expected(path, {"x": x} | cache)
        cache = dict(zip(kept, presents, strict=True))
        for own, wanted in zip([*state(x), *dict(state).values()], [y, *presents], strict=True):
            np.testing.assert_allclose(own, wanted, 5e-3, 5e-3, strict=True)
    assert all(each.in_place for each in state._held.stepper.description.pairings)


def test_computed_rows_are_written_into_a_float16_state_where_it_lies(models):
    text = """g (float16[1, 3] x, int64[1, 1] at, float16[4, 3] k0) => (k1) {
        row = Neg(x) k1 = ScatterND(k0, at, row) }"""
    state = af.compile(models.write(text), cache=False, state={"k0": "k1"}).start()
    state(np.ones((1, 3), np.float16), [[2]])
    assert state["k0"].sum(1).tolist() == [0, 0, -3, 0]
    assert state._held.stepper.description.pairings[0].in_place


MASKED = """g (float[2, 4, s, 16] q, float[2, 2, t, 16] k, float[2, 2, t, 16] v, int64[s, 1] from,
               int64[s, 1] to, int64[t] at) => (y) {{
    k5 = Unsqueeze(k, two) ks = Expand(k5, twice) key = Reshape(ks, heads)
    v5 = Unsqueeze(v, two) vs = Expand(v5, twice) value = Reshape(vs, heads)
    turned = Transpose<perm = [0, 1, 3, 2]>(key) scores = MatMul(q, turned)
    late = GreaterOrEqual(at, from) early = Less(at, to) seen = And(late, early) {masking}
    weights = Softmax(masked) y = MatMul(weights, value) }}"""
ADDED = "bias = Where(seen, zero, low) masked = Add(scores, bias)"


def masked(models, masking, low):
    shapes = {"two": [2], "twice": [1, 1, 2, 1, 1], "heads": [2, 4, -1, 16]}
    return models.write(MASKED.format(masking=masking), zero=F32(0), low=F32(low), **shapes)


def windows(count, keys):
    starts = RANDOM.integers(0, keys, (count, 1)) if count < 50 else np.arange(count)[:, None] - 30
    stops = starts + 31 * (np.arange(count)[:, None] % 5 != 1)
    k, v = floats(2, 2, 2, keys, 16)
    arrays = {"q": floats(2, 4, count, 16), "k": k, "v": v, "at": np.arange(keys)}
    return arrays | {"from": starts, "to": stops}


@pytest.mark.parametrize(
    ("masking", "low"),
    [
        (ADDED, np.finfo(F32).min),
        pytest.param(ADDED, -np.inf, marks=slow),
        pytest.param(ADDED, -3.0, marks=slow),
        pytest.param("masked = Where(seen, scores, low)", -1e4, marks=slow),
    ],
)
def test_hidden_blocks_are_skipped_and_a_row_that_is_all_hidden_keeps_its_answer(
    models, masking, low
):
    path = masked(models, masking, low)
    model = af.compile(path, threads=2, cache=False, disable="tight-arena")
    for count, keys in ((70, 90), (1, 100), (3, 64), (2, 5), (13, 33)):
        [wanted] = af.compile(path, engine="reference")(**(inputs := windows(count, keys)))
        np.testing.assert_allclose(model(**inputs)[0], wanted, 1e-4, 1e-5)
    assert model.variants == 1 and {"core.and", "core.exp"} < set(model.kernels[0].ops)
    packed, result = 2 * 2 * 2 * 96 * 16 * 4, 2 * 4 * 70 * 16 * 4
    assert model.arena_bytes < 1.1 * (packed + result)


@slow
@pytest.mark.parametrize("count", [1, 24])
def test_what_is_hidden_is_not_read(models, count):
    """Only a product that is left out can be blind to a NaN."""
    path, inputs = masked(models, ADDED, -np.inf), windows(count, 200)
    inputs["from"][:], inputs["to"][:] = 0, 10
    inputs["k"][:, :, 64:192] = inputs["v"][:, :, 64:] = np.nan
    assert np.isfinite(af.compile(path, cache=False)(**inputs)[0]).all()
    assert np.isnan(af.compile(path, cache=False, disable="skip-hidden")(**inputs)[0]).all()


@slow
def test_a_score_that_divides_is_never_left_out(models):
    text = """g (float[2, 1, 16] q, float[2, 16, 70] k, float[70] mask) => (y) {
        scores = MatMul(q, k) inverse = Div(one, scores) y = Add(inverse, mask) }"""
    inputs = {"q": floats(2, 1, 16), "k": floats(2, 16, 70), "mask": np.full(70, -1e30, F32)}
    models.agrees(models.write(text, one=F32(1)), inputs, "compiled")
