"""Operators that Debian's ONNX test data is too old for, each beside ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import sluice

MICROSOFT, ML = "com.microsoft", "ai.onnx.ml"
generator = np.random.default_rng(0)


def floats(*shape):
    return generator.standard_normal(shape).astype(np.float32)


def i32(values):
    return np.array(values, np.int32)


def levels(*shape):
    return generator.integers(0, 100, shape).astype(np.uint8)


def case(operator, *inputs, outputs="y", domain=MICROSOFT, opset=22, **attributes):
    """An input that is None is left out, and so is an output whose name is empty."""
    names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
    feeds = {name: np.asarray(x) for name, x in zip(names, inputs, strict=True) if name}
    node = helper.make_node(operator, names, outputs.split(","), domain=domain, **attributes)
    return pytest.param(model_of([node], feeds, opset), feeds, id=operator)


def model_of(nodes, feeds, opset=22):
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feeds.items()
    ]
    outputs = [onnx.ValueInfoProto(name=name) for name in nodes[-1].output if name]
    opsets = [helper.make_opsetid(*one) for one in [("", opset), (MICROSOFT, 1), (ML, 1)]]
    graph = helper.make_graph(nodes, "graph", inputs, outputs)
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


@pytest.fixture
def load(tmp_path):
    def load(model, **options):
        onnx.save(model, tmp_path / "model.onnx")
        return sluice.load(tmp_path / "model.onnx", **options)

    return load


def from_runtime(model, feeds):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def assert_alike(results, expected):
    results = results if isinstance(results, tuple) else [results]
    for got, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=2e-5, strict=True)


X, GAIN, SHIFT = floats(2, 5, 8), floats(8), floats(8)
TOKENS, KINDS = i32([[1, 5, 2], [0, 3, 3]]), i32([[0, 0, 1], [1, 0, 1]])
KEPT = i32([[1, 1, 1], [1, 1, 0]])
TABLES = floats(6, 8), floats(4, 8), floats(2, 8)
LEVELS = levels(6, 8), levels(4, 8), levels(2, 8), levels(8), levels(8)
SCALES, ZEROS = np.float32([0.1, 0.2, 0.05, 0.02, 0.03]), levels(5)
IMAGE, KERNEL = floats(2, 4, 5, 6), floats(4, 2, 3, 3)

FUSED = [
    case("Gelu", X),
    case("BiasGelu", X, SHIFT),
    case("FastGelu", X, SHIFT),
    case("QuickGelu", X),
    case("SkipLayerNormalization", X, floats(5, 8), GAIN, SHIFT, floats(8), outputs="y,,,sum"),
    case("SkipSimplifiedLayerNormalization", X, X * X, GAIN, SHIFT, outputs="y,,,sum", epsilon=0.1),
    case("SimplifiedLayerNormalization", X, GAIN, domain="", epsilon=0.1),
    case("EmbedLayerNormalization", TOKENS, KINDS, *TABLES, GAIN, SHIFT, KEPT, outputs="y,n,sum"),
    case(
        "EmbedLayerNormalization",
        *(TOKENS, None, *TABLES[:2], None, GAIN, SHIFT, None, i32([[3, 0, 1]])),
        outputs="y,n",
    ),
    case("QEmbedLayerNormalization", TOKENS, KINDS, *LEVELS, KEPT, *SCALES, *ZEROS, outputs="y,n"),
    case("FusedMatMul", floats(4, 2, 3), floats(2, 5, 3), transBatchA=1, transB=1, alpha=0.5),
    case("FusedMatMul", floats(4, 2, 3), floats(4, 2, 5), transBatchA=1, transA=1, transBatchB=1),
    case("FusedGemm", X[0], floats(3, 8), floats(3), transB=1, activation="Relu"),
    case("FusedGemm", X[0], floats(8, 3), activation="LeakyRelu", activation_alpha=0.3),
    case(
        "FusedConv",
        *(IMAGE, KERNEL, floats(4), floats(2, 4, 3, 4)),
        group=2,
        activation="Clip",
        activation_params=[-1.0, 2.0],
    ),
    case("GatedRMSNorm", X, floats(4), floats(2, 5, 8)),
    case("LinearAttentionGate", X, SHIFT, GAIN, -X, outputs="decay,beta"),
]

QKV, BIAS = floats(8, 24) / 2, floats(24)
Q, K, V = floats(2, 5, 32), floats(2, 5, 16), floats(2, 5, 16)
PAST = floats(2, 1, 3, 16), floats(2, 1, 3, 16)
TURNS = np.cos(ANGLES := floats(9, 8)), np.sin(ANGLES)
ONE_STEP = Q[:, :1], K[:, :1], V[:, :1], *PAST, i32([3, 3]), i32(4)


def grouped(*inputs, **attributes):
    heads = {"num_heads": 2, "kv_num_heads": 1}
    return case("GroupQueryAttention", *inputs, outputs="y,k,v", **heads, **attributes)


ATTENTION = [
    case("Attention", X, QKV, BIAS, i32([5, 2]), floats(2, 2, 2, 3, 4), outputs="y,p", num_heads=2),
    case(
        "Attention",
        X,
        QKV,
        BIAS,
        None,
        floats(2, 2, 2, 3, 4),
        outputs="y,p",
        num_heads=2,
        unidirectional=1,
    ),
    case("Attention", X, QKV, BIAS, i32([5, 4, 0, 2]), num_heads=2, qkv_hidden_sizes=[6, 6, 12]),
    case(
        "Attention",
        *(X, QKV, BIAS, i32([[1] * 5, [1, 0, 1, 1, 0]]), None, floats(1, 2, 5, 5)),
        num_heads=2,
        unidirectional=1,
        scale=0.3,
    ),
    case(
        "QAttention",
        *(levels(2, 5, 8), levels(8, 24), BIAS, *SCALES[3:], i32([5, 3]), *ZEROS[:2]),
        num_heads=2,
    ),
    case("MultiHeadAttention", X, X[:, :3], V[:, :3], floats(32), KEPT, num_heads=2),
    case("MultiHeadAttention", K, *PAST, floats(48), num_heads=1),
    case(
        "MultiHeadAttention",
        *(K, -K, V, None, None, floats(2, 1, 5, 8), *PAST),
        outputs="y,k,v",
        num_heads=1,
        unidirectional=1,
    ),
    case("RotaryEmbedding", Q, np.int64([2]), *TURNS),
    case("RotaryEmbedding", Q[:, :3], np.int64(TOKENS), *TURNS, interleaved=1),
    case(
        "RotaryEmbedding",
        *(Q[:, None, :3], np.int64(TOKENS), *TURNS),
        num_heads=1,
        rotary_embedding_dim=16,
    ),
    grouped(Q, K, V, None, None, i32([4, 2]), i32(5), *TURNS, do_rotary=1),
    grouped(floats(2, 5, 64), *[None] * 4, i32([4, 4]), i32(5), local_window_size=2, softcap=2.0),
    grouped(*ONE_STEP, *TURNS, np.int64([[7], [1]]), do_rotary=1, rotary_interleaved=1),
    grouped(*ONE_STEP, None, None, None, floats(2, 2, 1, 4), floats(2), scale=0.1),
    grouped(
        *(x[:1] for x in (Q, K, V, *PAST)), i32([7]), i32(8), *TURNS, do_rotary=1, smooth_softmax=1
    ),
    case(
        "LinearAttention",
        *(X, floats(2, 5, 8) / 3, V, floats(2, 4, 4, 4), -abs(X[..., :4]), floats(2, 5, 4) / 3),
        outputs="y,state",
        q_num_heads=2,
        kv_num_heads=4,
    ),
    case("CausalConvWithState", X, floats(5, 1, 3), floats(5), outputs="y,s", activation="silu"),
]

ROWS, COEFFICIENTS = floats(6, 4), floats(12).tolist()
LINEAR = {"domain": ML, "coefficients": COEFFICIENTS, "intercepts": [0.5, -1.0, 0.0]}

SCIKIT_LEARN = [
    case("Scaler", ROWS, domain=ML, offset=COEFFICIENTS[:4], scale=COEFFICIENTS[4:8]),
    *[case("Normalizer", ROWS * (ROWS < 0.5), domain=ML, norm=n) for n in ["MAX", "L1", "L2"]],
    case("Binarizer", ROWS, domain=ML, threshold=0.3),
    case(
        "Imputer",
        np.where(ROWS > 0, ROWS, np.nan),
        domain=ML,
        imputed_value_floats=COEFFICIENTS[:4],
        replaced_value_float=np.nan,
    ),
    case("ArrayFeatureExtractor", GAIN, np.int64([[3], [0]]), domain=ML),
    case("FeatureVectorizer", ROWS, -ROWS, domain=ML, inputdimensions=[4, 4]),
    case("OneHotEncoder", np.int64(TOKENS), domain=ML, cats_int64s=[3, 1, 0]),
    case("LinearRegressor", ROWS, targets=3, **LINEAR),
    *[
        case(
            "LinearClassifier",
            ROWS,
            outputs="label,scores",
            classlabels_ints=[7, 2, 4],
            post_transform=transform,
            **LINEAR,
        )
        for transform in ["LOGISTIC", "SOFTMAX"]
    ],
]

STANDARD = [
    case(
        "GridSample", IMAGE, floats(2, 3, 4, 2), domain="", mode=m, padding_mode=p, align_corners=a
    )
    for m, p, a in [("linear", "reflection", 0), ("cubic", "zeros", 1), ("nearest", "border", 0)]
] + [
    case("AffineGrid", floats(2, 2, 3), np.int64([2, 1, 3, 4]), domain=""),
    case("DeformConv", IMAGE, KERNEL, floats(2, 36, 3, 4), domain="", group=2, offset_group=2),
    case("Det", floats(3, 4, 4), domain=""),
    case("CenterCropPad", X, np.int64([8, 3]), domain="", axes=[1, 2]),
    case("Resize", IMAGE, None, np.float32([1, 1, 0.6, 0.5]), domain="", mode="cubic", antialias=1),
    case(
        "AveragePool",
        floats(1, 1, 6),
        domain="",
        kernel_shape=[3],
        strides=[2],
        dilations=[2],
        ceil_mode=1,
        count_include_pad=1,
    ),
    case(
        "MaxUnpool",
        *(floats(1, 1, 2, 2), np.int64([[[[5, 7], [13, 15]]]]), np.int64([1, 1, 5, 5])),
        domain="",
        kernel_shape=[2, 2],
        strides=[2, 2],
    ),
]


def with_settings_stored(model, feeds):
    """Makes initializers of the inputs that decide a shape."""
    if model.graph.node[0].op_type in ("AffineGrid", "CenterCropPad", "MaxUnpool", "Resize"):
        name = model.graph.input.pop().name
        model.graph.initializer.append(numpy_helper.from_array(feeds.pop(name), name))
    return model


@pytest.mark.parametrize(("model", "feeds"), FUSED + ATTENTION + SCIKIT_LEARN + STANDARD)
def test_operator_agrees_with_onnx_runtime(model, feeds, load):
    model = with_settings_stored(model, feeds)
    assert_alike(load(model)(**feeds), from_runtime(model, feeds))


def newest(operator, *inputs, **attributes):
    return case(operator, *inputs, domain="", opset=29, **attributes)


NEWEST = [
    newest("Gemm", X, floats(3, 5), floats(3), transA=1, transB=1),
    newest("GroupedMatMul", ROWS[:2], floats(6, 4, 3), TOKENS, floats(6, 3)),
    newest("LogCumSumExp", 50 * X, axis=1),
    newest("BitShift", np.int8([-7, 5, -1, 64]), np.int8([1, 9, -2, 1]), direction="RIGHT"),
    newest("ScatterElements", TOKENS, KINDS, -3 * KEPT, axis=1, reduction="mean"),
    newest("TensorScatter", X, floats(2, 2, 8), np.int64([4, 1]), mode="circular"),
    newest("Pack", levels(2, 7) % 3, radix=3, group_size=4),
    newest(
        "Attention",
        *(IMAGE, IMAGE[:, :2], -IMAGE[:, :2], None, None, None, np.int64([5, 3])),
        is_causal=1,
        left_window_size=1,
    ),
    newest(
        "LinearAttention",
        *(V, X[..., :4], X, None, -abs(X[..., 4:])),
        outputs="y,last,states",
        q_num_heads=8,
        kv_num_heads=2,
        update_rule="gated",
    ),
]


@pytest.mark.parametrize(("model", "feeds"), NEWEST)
def test_operator_agrees_with_the_reference(model, feeds, load):
    assert_alike(load(model)(**feeds), ReferenceEvaluator(model).run(None, feeds))


@pytest.mark.parametrize("kind", ["8E4M3FN", "8E4M3FNUZ", "8E5M2", "8E5M2FNUZ", "4E2M1"])
def test_small_floats_are_read_and_rounded(kind, load):
    to = onnx.TensorProto.DataType.Value(f"FLOAT{kind}")
    codes = np.arange(1 << int(kind[0]), dtype=np.uint8).view(helper.tensor_dtype_to_np_dtype(to))
    values = codes.astype(np.float32)
    ordered = np.sort(values[np.isfinite(values)])
    feeds = {"x": np.concatenate([(ordered[1:] + ordered[:-1]) / 2, 1.3 * ordered])}
    nodes = [
        helper.make_node("Constant", [], ["codes"], value=numpy_helper.from_array(codes)),
        helper.make_node("Cast", ["x"], ["rounded"], to=to, saturate=0),
        helper.make_node("Concat", ["codes", "rounded"], ["both"], axis=0),
        helper.make_node("Cast", ["both"], ["y"], to=onnx.TensorProto.FLOAT),
    ]
    expected = np.concatenate([values, feeds["x"].astype(codes.dtype).astype(np.float32)])
    np.testing.assert_array_equal(load(model_of(nodes, feeds, 24))(**feeds), expected)


def test_a_cache_with_room_to_spare_fails_the_call(load):
    model, feeds = grouped(*ONE_STEP[:5], i32([1, 1]), i32(2)).values
    with pytest.raises(sluice.Error, match="earlier positions"):
        load(model)(**feeds)


def test_the_key_is_0_unless_it_is_given(load):
    model = load(case("RandomNormalLike", X, domain="").values[0])
    np.testing.assert_array_equal(model(X), model(X, key=0))
    assert not np.array_equal(model(X), model(X, key=1))


DECODER = """<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>
decoder(float[1, T, 64] x, int64[1, total] mask, float[1, 1, past, 16] k, float[1, 1, past, 16] v)
    => (float[1, T, 32] y, float[1, 1, total, 16] next_k, float[1, 1, total, 16] next_v)
<int64[1] one = {1}> {
  count = ReduceSum(mask, one)
  last = Sub(count, one)
  lasts = Cast<to = 6>(last)
  size = Size(mask)
  length = Cast<to = 6>(size)
  y, next_k, next_v = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1,
      do_rotary = 1>(x, , , k, v, lasts, length, cos, sin)
}"""


def test_grouped_attention_streams_with_its_cache_as_state(load):
    model = onnx.parser.parse_model(DECODER)
    model.graph.initializer.extend(map(numpy_helper.from_array, TURNS, ["cos", "sin"]))
    x, mask, empty = floats(1, 6, 64), np.ones((1, 6), np.int64), floats(1, 1, 0, 16)
    expected = from_runtime(model, {"x": x, "mask": mask, "k": empty, "v": empty})[:1]
    stream = load(model, state={"k": "next_k", "v": "next_v"}).stream("T", capacity=6)
    pieces = [stream.push(x=x[:, part], mask=mask[:, part]) for part in np.s_[:4, 4:5, 5:]]
    assert_alike(np.concatenate(pieces, 1), expected)
