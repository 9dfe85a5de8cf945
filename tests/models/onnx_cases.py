"""Small graphs that have every op which can be imported."""

import re

import numpy as np
import onnx
from onnx import numpy_helper


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def model_of(signature, body, opset=20, **weights):
    header = f'<ir_version: 10, opset_import: ["": {opset}, "ai.onnx.ml": 1, "custom": 1]>'
    model = onnx.parser.parse_model(f"{header} g {signature} {{ {body} }}")
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(w), name) for name, w in weights.items())
    return model


F32, IMAGES = np.float32, normal(20, 4, 7, 6)
# Each has the input's samples, the opset, the weights, and the ops. Every value whose name starts with y is an output.
CASES = {
    "windows": (
        IMAGES,
        20,
        {"w": normal(6, 2, 3, 2), "b": normal(6), "v": normal(2, 4, 2, 2), "pads": [0, 0, 1, 0, 0, 1, 0, 2]},
        """
        y1 = Conv<group=2, strides=[2, 1], dilations=[1, 2], pads=[1, 0, 2, 1]>(x, w, b)
        y2 = Conv<auto_pad="SAME_LOWER", strides=[2, 1]>(x, v)
        y3 = MaxPool<kernel_shape=[3, 2], pads=[1, 1, 1, 0], strides=[2, 2], ceil_mode=1>(y2)
        y4 = AveragePool<kernel_shape=[3, 3], pads=[1, 1, 1, 1], strides=[2, 2], ceil_mode=1>(x)
        y5 = AveragePool<kernel_shape=[2, 3], pads=[1, 1, 0, 1], count_include_pad=1>(x)
        y6 = GlobalAveragePool(y1)  y7 = GlobalMaxPool(y1)  y8 = Pad(y2, pads)
        """,
    ),
    "activations": (
        normal(20, 5),
        20,
        {"w": normal(6, 5), "b": normal(6), "slope": normal(6), "low": F32(-0.3), "high": F32(1.7), "two": F32(2)},
        """
        h = Gemm<transB=1, alpha=0.5, beta=2.0>(x, w, b)
        y1 = Relu(h)  y2 = LeakyRelu<alpha=0.2>(h)  y3 = PRelu(h, slope)  y4 = Clip(h, low, high)  y5 = Sigmoid(h)
        y6 = Tanh(h)  y7 = Gelu(h)  y8 = Gelu<approximate="tanh">(h)  y9 = Erf(h)  y10 = Softplus(h)  y11 = Elu(h)
        y12 = Selu(h)  y13 = HardSigmoid(h)  y14 = HardSwish(h)  y15 = Exp(y4)  y16 = Abs(h)  y17 = Neg(h)
        y18 = Max(h, b)  y19 = Min(y1, y5)  y20 = Sub(b, h)  y21 = Div(h, two)  y22 = Mul(h, y5)  y23 = Sum(h, y1, y6)
        square = Pow(h, two)  above = Add(square, high)  y24 = Sqrt(above)  y25 = Div(h, y24)  y26 = Reciprocal(above)
        y27 = Softmax(h)  y28 = LogSoftmax(h)  y29 = Div(b, above)  y30 = Sub(two, h)
        """,
    ),
    "norms": (
        IMAGES,
        21,
        {"g": normal(4), "b": normal(4) / 2, "var": normal(4) ** 2, "row": normal(6), "axes": [1, 3]},
        """
        y1 = BatchNormalization(x, g, b, g, var)  y2 = InstanceNormalization(x, g, b)
        y3 = GroupNormalization<num_groups=2, epsilon=0.5>(y1, g, b)  y4 = LayerNormalization(y1, row, row)
        y5 = Softmax<axis=1>(x)  y6 = ReduceMean(y1, axes)  y7 = ReduceSum<keepdims=0>(x, axes)  y8 = ReduceMax(x, axes)
        """,
    ),
    "shapes": (
        IMAGES,
        11,
        {
            "w": normal(6, 3),
            "zero": np.int64(0),
            "last": np.int64(-1),
            "rest": [-1],
            "one": [1],
            "ends": [9],
            "two": [2],
        },
        """
        h = MatMul(x, w)  shape = Shape(h)  batch = Gather(shape, zero)  first = Unsqueeze<axes=[0]>(batch)
        target = Concat<axis=0>(first, two, rest)  y1 = Reshape(h, target)  y2 = Flatten(h)
        y3 = Transpose<perm=[0, 3, 1, 2]>(h)  y4, y5 = Split<axis=1, split=[1, 3]>(h)  y6 = Squeeze<axes=[1]>(y4)
        y7 = Slice(h, one, ends, two, two)  y8 = Gather<axis=2>(h, last)  y9 = Concat<axis=3>(x, h)
        turned = Transpose<perm=[0, 1, 3, 2]>(x)  y10 = MatMul(turned, h)  y11 = Softmax<axis=2>(h)  y12 = Dropout(h)
        """,
    ),
    "features in their own units": (
        normal(40, 3) * F32([0.02, 1, 300]) + F32([0.01, 0, 2000]),
        20,
        {"names": [7, -2, 1000], "columns": [2, 0], "steeply": F32(30)},
        """
        h = ai.onnx.ml.Scaler<offset=[0.01, 0.0, 2000.0], scale=[50.0, 1.0, 0.0033]>(x)
        y1, p = ai.onnx.ml.LinearClassifier<classlabels_ints=[5, 3], coefficients=[1.0, -2.0, 0.5, -1.0, 2.0, -0.5],
            intercepts=[0.3, -0.3], post_transform="LOGISTIC">(h)
        y2 = ai.onnx.ml.Normalizer<norm="L1">(p)  y3 = ai.onnx.ml.Normalizer<norm="L2">(h)
        y4 = ai.onnx.ml.LinearRegressor<coefficients=[900.0, 1.0, 0.004], intercepts=[-17.0]>(x)
        best = ArgMax<axis=1, keepdims=0>(h)  y5 = Gather(names, best)
        y6 = ai.onnx.ml.ArrayFeatureExtractor(h, columns)  steep = Mul(h, steeply)  y7 = Sigmoid(steep)
        """,
    ),
    "an embedding": (
        np.random.default_rng(0).integers(0, 9, (20, 3)),
        20,
        {"table": normal(9, 4), "half": F32(0.5)},
        "y1 = Gather(table, x)  real = Cast<to=1>(x)  y2 = Mul(real, half)",
    ),
}


def model_of_case(name):
    """Its outputs have no types yet."""
    samples, opset, weights, body = CASES[name]
    kind = f"{'float' if samples.dtype == F32 else 'int64'}[{', '.join(['n', *map(str, samples.shape[1:])])}]"
    model = model_of(f"({kind} x) => ()", body, opset, **weights)
    model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, dict.fromkeys(re.findall(r"\by\d+", body))))
    return model
