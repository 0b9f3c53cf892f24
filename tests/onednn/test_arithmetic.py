"""The functions on arrays, against a model that takes one element at a time."""

from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dspsim import onednn
from dspsim.onednn import sums
from support import onednn_model as model
from support.bits import assert_same_bits
from support.onednn_model import F, at, each, rounded

TYPES = [np.dtype(t) for t in (np.float32, np.float16, ml_dtypes.bfloat16, np.int32, np.int8, np.uint8)]
BYTES = TYPES[4:]
TIES = [0, -0.0, 0.5, -0.5, 1.5, 2.5, 127.5, -128.5, 255.5]
EXTREMES = [65519.9, 65520, 2**31, -(2**31), 2**31 - 128, 3.4e38, -3.4e38, 1e-39, -1e-39, 6e-8, np.inf, -np.inf, np.nan]
EDGES = np.array([*TIES, *EXTREMES, 88.7, -88.7, 89, -89, -104], F)  # expf overflows between these
ELTWISE = (
    "abs clip clip_v2 elu exp gelu_erf gelu_tanh hardsigmoid hardswish linear log logistic mish pow relu round "
    "soft_relu sqrt square swish tanh"
)
seeds = st.integers(0, 2**32).map(np.random.default_rng)


def random(rng, shape, dtype):
    if dtype.kind in "iu":
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    return np.asarray(rng.normal(0, 40, shape)).astype(dtype)


def some_ones(rng, shape):
    return tuple(length if rng.random() < 0.6 else 1 for length in shape)


def through_post_op(values, post_op, reference, dtype="f32"):
    """A bias added to the empty sum, which is +0, carries the values in; a product restores -0."""
    src, wei = np.zeros((values.size, 0), F), np.zeros((0, 1), F)
    chain = [("mul", values[:, None]), post_op]
    if dtype != "f32":
        src, wei = src.astype(np.uint8), wei.astype(np.int8)
    return onednn.matmul(src, wei, 1.0, dtype=dtype, post_ops=chain, reference=reference)[:, 0]


@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_reorder_of_edge_values(dtype):
    expected = each(EDGES.shape, dtype, lambda i: rounded(EDGES[i] + F(0), dtype, top=2147483520))
    assert_same_bits(onednn.reorder(EDGES, dtype), expected)


@given(seeds, st.sampled_from(TYPES), st.sampled_from(TYPES), st.booleans())
def test_reorder(rng, src_type, dtype, with_sum):
    shape = tuple(rng.integers(1, 5, rng.integers(1, 5)))
    src, old = random(rng, shape[::-1], src_type).T, random(rng, shape, dtype) if with_sum else None
    up, down = (rng.uniform(0.1, 3, some_ones(rng, shape)).astype(F) for _ in range(2))
    src_zero, dst_zero = rng.integers(-130, 130, 2)

    def element(i):
        carried = F(0.3) * (F(old[i]) - F(dst_zero)) if with_sum else F(0)
        value = (F(0.5) * at(up, i) * (F(src[i]) - F(src_zero)) + carried) / at(down, i) + F(dst_zero)
        return rounded(value, dtype, top=2147483520)

    found = onednn.reorder(
        src,
        dtype,
        src_scale=up,
        dst_scale=down,
        src_zero_point=src_zero,
        dst_zero_point=dst_zero,
        dst=old,
        beta=0.3,
        rescale_factor=0.5,
    )
    assert_same_bits(found, each(shape, dtype, element))


def test_compensation_rounds_as_a_float32_sum_does():
    src = np.full((150_000, 2), 127, np.int8)
    total = F(0)
    for _ in range(len(src)):
        total -= F(127)
    assert total != -127 * len(src)
    assert_same_bits(onednn.compensation(src, 1), np.array([total, total], np.int32))


def test_compensation_keeps_the_named_axes():
    src = np.random.default_rng(0).normal(0, 200, (3, 4, 5)).astype(F)
    quantized = each(src.shape, np.int32, lambda i: rounded(src[i] * (F(0.7) / F(1.3)) * F(0.5), np.int8))
    found = onednn.compensation(src, (0, -1), src_scale=0.7, dst_scale=1.3, rescale_factor=0.5)
    assert_same_bits(found, -quantized.sum(1, dtype=np.int32))


@given(
    seeds,
    st.sampled_from(BYTES),
    st.sampled_from(BYTES),
    st.sampled_from([t for t in TYPES if t.kind != "V"]),
    st.booleans(),
)
def test_quantized_matmul(rng, src_type, wei_type, dtype, opencl):
    batch, (m, k, n) = tuple(rng.integers(1, 3, rng.integers(0, 5))), rng.integers(1, (4, 20, 6))
    src, wei = (
        random(rng, (*some_ones(rng, batch), m, k), src_type),
        random(rng, (*some_ones(rng, batch), k, n), wei_type),
    )
    shape = (*np.broadcast_shapes(src.shape[:-2], wei.shape[:-2]), m, n)
    bias, factor, old = (
        random(rng, s, t) for s, t in [(some_ones(rng, shape), TYPES[0]), ((n,), TYPES[2]), (shape, dtype)]
    )
    scales, zeros = rng.uniform(1e-3, 1e-2, n).astype(F), rng.integers(-300, 300, 3).tolist()

    def element(i):
        row = [at(src, (*i[:-1], j)) for j in range(k)]
        column = [at(wei, (*i[:-2], j, i[-1])) for j in range(k)]
        x = (
            F(model.integer_sum(row, column, *zeros[:2]))
            if opencl
            else model.float_sum(row, column, zeros[:1], zeros[1])
        )
        x = (x * F(0.03) * scales[i[-1]] + at(bias, i)) * F(at(factor, i)) + F(0.25) * F(old[i])
        return rounded(x / F(30) + F(zeros[2]), dtype)

    found = onednn.matmul(
        src,
        wei,
        bias,
        dtype=dtype,
        src_scale=0.03,
        wei_scale=scales,
        dst_scale=30,
        src_zero_point=zeros[0],
        wei_zero_point=zeros[1],
        dst_zero_point=zeros[2],
        post_ops=[("mul", factor), ("sum", old, 0.25)],
        reference="ocl" if opencl else "benchdnn",
    )
    assert_same_bits(found, each(shape, dtype, element))


@pytest.mark.parametrize(("m", "k", "n"), [(1, 1, 1), (2, 255, 16), (3, 256, 17), (5, 257, 15), (2, 600, 33)])
def test_float_sums_keep_their_order_across_tiles(m, k, n):
    rng = np.random.default_rng(k)
    src, wei = random(rng, (k, m), TYPES[0]).T, random(rng, (k, 2 * n), TYPES[0])[:, ::2]
    expected = each((m, n), F, lambda i: model.float_sum(src[i[0]], wei[:, i[1]], [0], 0))
    assert_same_bits(onednn.matmul(src, wei), expected)


@pytest.mark.parametrize("k", [518, 519, 700])  # 518 products of 255 and 127 are the most that stay below 2**24
def test_the_references_part_where_float32_starts_to_round(k):
    src, wei = np.full((1, k), 255, np.uint8), np.full((k, 1), 127, np.int8)
    assert onednn.matmul(src, wei)[0, 0] == 255 * 127 * k
    assert onednn.matmul(src, wei, reference="benchdnn")[0, 0] == int(model.float_sum(src[0], wei[:, 0], [0], 0))


@pytest.mark.parametrize("side", [40, 640])  # with a kept plan, and without
def test_calls_of_one_shape_share_nothing(side):
    rng = np.random.default_rng(side)
    pairs = [(random(rng, (side, side), TYPES[5]), random(rng, (side, side), TYPES[4])) for _ in range(6)]
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda pair: onednn.matmul(*pair), pairs))
    for (src, wei), found in zip(pairs, results, strict=True):
        assert_same_bits(found, (src.astype(float) @ wei.astype(float)).astype(np.int32))


@given(seeds)
def test_float_batches_broadcast(rng):
    batch, (m, k, n) = tuple(rng.integers(1, 3, rng.integers(1, 5))), rng.integers(1, 5, 3)
    src, wei = (random(rng, (*some_ones(rng, batch), *matrix), TYPES[0]) for matrix in [(m, k), (k, n)])
    shape = np.broadcast_shapes(src.shape[:-2], wei.shape[:-2])
    rows, matrices = np.broadcast_to(src, (*shape, m, k)), np.broadcast_to(wei, (*shape, k, n))
    expected = each((*shape, m, n), F, lambda i: model.float_sum(rows[i[:-1]], matrices[i[:-2]][:, i[-1]], [0], 0))
    assert_same_bits(onednn.matmul(src, wei), expected)


def test_large_broadcast_batches():
    rng = np.random.default_rng(0)
    src, wei = random(rng, (30, 1, 1, 2000), TYPES[5]), random(rng, (1, 20, 2000, 2), TYPES[4])
    assert_same_bits(onednn.matmul(src, wei), src.astype(np.int32) @ wei.astype(np.int32))


def test_integer_sums_wrap_and_never_saturate():
    src, wei = np.full((1, 70_000), 255, np.uint8), np.full((70_000, 1), -128, np.int8)
    assert onednn.matmul(src[:, :2], wei[:2])[0, 0] == -65280
    assert onednn.matmul(src, wei)[0, 0] == model.integer_sum(src[0], wei[:, 0], 0, 0) > 0
    found = onednn.matmul(src[:, :9], wei[:9], src_zero_point=70_000, wei_zero_point=-(2**31), dtype="f32")
    assert found[0, 0] == F(model.integer_sum(src[0, :9], wei[:9, 0], 70_000, -(2**31)))


@given(
    seeds,
    st.sampled_from(TYPES[:3] + BYTES),
    st.sampled_from(TYPES),
    st.sampled_from([1, 2, -0.5, 0.3, 0]),
    st.sampled_from([0, 0.7]),
)
def test_brgemm(rng, src_type, dtype, alpha, beta):
    batches, m, k, n = rng.integers(1, (4, 4, 9, 6))
    src, wei = (
        random(rng, (batches, m, k), src_type),
        random(rng, (batches, k, n), TYPES[4] if src_type in BYTES else src_type),
    )
    bias, acc, scales = random(rng, (n,), TYPES[0]), random(rng, (m, n), TYPES[0]), rng.uniform(0.01, 0.1, n).astype(F)
    src_zeros, dst_zeros = rng.integers(-1, 2, k) * rng.choice([1, 127, 200]), rng.integers(-9, 9, n)

    def element(i):
        x = model.float_sum(src[:, i[0]].ravel(), wei[:, :, i[1]].ravel(), src_zeros, 3, alpha)
        x = (x + (F(beta) * acc[i] if beta else F(0))) * (scales[i[1]] * F(0.3)) + bias[i[1]]
        return rounded(model.eltwise("relu", x, 0.1, 0, False) / F(1.7) - F(-dst_zeros[i[1]]), dtype)

    found = onednn.brgemm(
        src,
        wei,
        bias,
        dtype=dtype,
        alpha=alpha,
        beta=beta,
        acc=acc,
        src_scale=0.3,
        wei_scale=scales,
        dst_scale=1.7,
        src_zero_point=src_zeros,
        wei_zero_point=3,
        dst_zero_point=dst_zeros,
        post_ops=[("relu", 0.1)],
    )
    assert_same_bits(found, each((m, n), dtype, element))


def test_brgemm_applies_a_scale_without_its_star():
    arrays = {"src": np.array([[3]], np.uint8), "wei": np.array([[5, 5]], np.int8), "bias": np.ones(2, F)}
    problem = onednn.parse("--brgemm --dt=u8:s8:f32 --bia_dt=f32 --attr-scales=wei:per_oc:2+dst:common:4 1x1:1x2")
    assert problem.run(arrays)["dst"].tolist() == [[(15 * 2 + 1) / 4, (15 * 1 + 1) / 4]]


@pytest.mark.parametrize(
    "line", ["--matmul", "--matmul --attr-zero-points=src:per_dim_1:3*", "--brgemm --bs=2 --alpha=2"]
)
@pytest.mark.parametrize("reference", ["ocl", "benchdnn"])
def test_integer_problems_run_on_the_shared_gemm(line, reference, monkeypatch):
    calls, shared = [], sums.integer_matmul
    monkeypatch.setattr(sums, "integer_matmul", lambda *arguments: calls.append(arguments) or shared(*arguments))
    problem = onednn.parse(f"{line} --dt=u8:s8:s32 4x64:64x5")
    problem.run(problem.random_inputs(), reference=reference)
    assert calls


@pytest.mark.parametrize("name", ELTWISE.split())
@pytest.mark.parametrize("reference", ["ocl", "benchdnn"])
def test_eltwise(name, reference):
    values, opencl = np.concatenate([EDGES, np.random.default_rng(0).normal(0, 3, 200).astype(F)]), reference == "ocl"
    for alpha, beta in (0, 0), (0.3, 1.7), (-2, -0.0):

        def element(i, alpha=alpha, beta=beta):
            result = model.eltwise(name, values[i], alpha, beta, opencl)
            return result + F(0) if opencl else result

        assert_same_bits(through_post_op(values, (name, alpha, beta), reference), each(values.shape, F, element))


@pytest.mark.parametrize(("dtype", "data_max"), [(np.int8, 127), (np.uint8, 255), (np.float16, 65504)])
def test_the_kernels_soft_relu_turns_linear_by_the_type_of_dst(dtype, data_max):
    values = np.linspace(400, 1200, 97, dtype=F)
    expected = each(
        values.shape,
        dtype,
        lambda i: rounded(model.eltwise("soft_relu", values[i] / F(4), 0.04, 0, True, data_max), dtype),
    )
    assert_same_bits(through_post_op(values / F(4), ("soft_relu", 0.04), "ocl", dtype), expected)


@pytest.mark.parametrize("name", [*model.BINARY, "prelu"])
@pytest.mark.parametrize("reference", ["ocl", "benchdnn"])
def test_binary(name, reference):
    x, y = (grid.ravel() for grid in np.meshgrid(*[np.array([0, -0.0, 1.5, -7, np.inf, np.nan], F)] * 2))

    def element(i):
        result = model.binary(name, x[i], y[i], reference == "ocl")
        return result + F(0) if reference == "ocl" else result

    assert_same_bits(through_post_op(x, (name, y[:, None]), reference), each(x.shape, F, element))


@pytest.mark.parametrize(("reference", "nan"), [("ocl", 0), ("benchdnn", None)])
@pytest.mark.parametrize("dtype", TYPES[3:], ids=str)
def test_matmul_saturation(reference, nan, dtype):
    expected = each(EDGES.shape, dtype, lambda i: rounded(EDGES[i], dtype, nan))
    assert_same_bits(through_post_op(EDGES, ("linear", 1), reference, dtype), expected)


@pytest.mark.parametrize("value", [0, 1e-44, 1e-5, 0.03125, 0.7, 32, 3e38])
def test_generated_channel_scales(value):
    series, expected = [F(value), F(value) / F(2)], []
    with np.errstate(all="ignore"):
        for i in range(901):
            expected.append(series[i % 2])
            x = series[i % 2] * F(2 if i % 2 else 0.5)
            series[i % 2] = x / F(1024) if i % 2 and x > 32 else x * F(1024) if not i % 2 and x < 1 / 32 else x
    assert_same_bits(
        onednn.parse(f"--brgemm --attr-scales=wei:per_oc:{value}* 1x1:1x901").oscales(), np.array(expected)
    )


def test_inputs_are_left_alone():
    problem = onednn.parse("--matmul --bia_dt=f32 --bia_mask=3 --attr-post-ops=sum:2+add:f32:per_tensor 4x4:4x4")
    arrays = problem.random_inputs()
    for array in arrays.values():
        array.flags.writeable = False
    assert not np.shares_memory(onednn.reorder(arrays["src"], "f32", dst=arrays["dst_in"]), arrays["src"])
    assert_same_bits(problem.run(arrays)["dst"], problem.run(problem.random_inputs())["dst"])


def test_empty_tensors():
    assert onednn.matmul(np.ones((0, 3, 2), F), np.ones((2, 4), F)).shape == (0, 3, 4)
    assert onednn.matmul(np.ones((2, 0), np.uint8), np.ones((0, 1), np.int8), [7]).tolist() == [[7], [7]]
    assert onednn.reorder(np.ones((0, 3), F), "s8", tag="aB" + "999999b" * 4).shape == (0,)
    assert onednn.compensation(np.ones((2, 0), F), 0).tolist() == [0, 0]
