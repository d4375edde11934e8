"""Calls single ATen ops in PyTorch, and writes each call to `ops.mlir.gz`, and its arrays to `ops.npy.gz`.

Run it in an environment that has `torch` and `torch-mlir`. The latter parses the text, and so checks our spelling.
"""

import gzip
import io
from pathlib import Path

import numpy as np
import torch
from torch_mlir import ir
from torch_mlir.dialects import torch as dialect

torch.manual_seed(0)
ARRAYS = {
    **{
        name: torch.randn(shape) for name, shape in dict(x=(2, 3, 4), y=(3, 4), v=4, c=3, s=(), im=(2, 4, 7, 6)).items()
    },
    **{name: torch.randn(shape) for name, shape in dict(w=(6, 2, 3, 2), wt=(4, 3, 2, 3), b=6, q=(2, 4, 3, 6)).items()},
    "n": torch.randint(-9, 9, (3, 4)),
    "k": torch.tensor([3, -2, 1, 5]),
    "i": torch.tensor([[2, 0, 1], [0, 0, 2]]),
    "m": torch.tensor([[True, False, True, True], [False] * 4, [False, True, False, True]]),
    "odd": torch.tensor([1.0, torch.nan, -torch.inf, 0.0, torch.inf, 1.0]),
}
UNARY = """exp exp2 expm1 sin cos tan atan sinh cosh tanh asinh erf erfc floor ceil trunc round frac abs neg sign sgn
reciprocal square sigmoid relu relu6 silu mish selu celu elu gelu softplus log_sigmoid hardsigmoid hardswish hardtanh
hardshrink softshrink leaky_relu clone contiguous detach alias sum prod mean max min amax amin argmax argmin var std
linalg_vector_norm flatten.using_ints numpy_T tril triu zeros_like ones_like sort argsort glu logical_not"""
CALLS = """
log(x*x); log2(x*x); log10(x*x); log1p(x*x); sqrt(n*n); rsqrt(x*x); asin(x/9); acos(x/9); atanh(x/9); acosh(x*x+1)
atan2(x, y); add.Tensor(x, n, alpha=2); add.Tensor(m, m); sub.Scalar(n, 2, 3); rsub.Scalar(x, 1.5); mul.Tensor(n, m)
mul.Scalar(x.half(), 0.1); div.Tensor(n, k); div.Tensor_mode(n, k, rounding_mode="floor"); floor_divide(x, y)
div.Tensor_mode(n, k, rounding_mode="trunc"); div.Scalar_mode(x, 0.3, rounding_mode="trunc"); remainder.Tensor(n, k)
remainder.Scalar(x, -0.7); fmod.Tensor(n, k); pow.Tensor_Scalar(x, 3); pow.Tensor_Scalar(x*x, -0.5); pow.Scalar(2, x)
pow.Tensor_Tensor(n, k.abs()); clamp(x, None, 0.5); clamp.Tensor(x, y, v); clamp_min(n, 0); clamp_max(x, 0); sign(odd)
maximum(x, n); minimum(odd, s); addcmul(x, y, v, value=2); addcdiv(x, y, v); lerp.Tensor(x, y, v); logaddexp(x, y)
copysign.Tensor(x, y); bitwise_not(n); bitwise_and.Tensor(n, k); bitwise_or.Tensor(m, n); bitwise_xor.Tensor(n, k)
logical_and(n, x); logical_or(m, n); logical_xor(m, n); __lshift__.Scalar(n, 2); bitwise_right_shift.Tensor(n, k.abs())
gelu(x, approximate="tanh"); elu(x, 2, 3, 0.5); softplus(x, 3, 1); threshold(x, 0.2, 7); prelu(x, c); prelu(v, c[:1])
eq.Scalar(n, 0.5); ne.Tensor(odd, odd); lt.Tensor(n, y); le.Scalar(m, 0); gt.Tensor(n.byte(), k.char())
ge.Scalar(x, 0); where.self(m, x, n); where.ScalarOther(m, x, 2); masked_fill.Scalar(x, m, -torch.inf); isnan(odd)
isinf(odd); isfinite(odd); to.dtype(x*3, torch.int32); _to_copy(m, dtype=torch.float64); type_as(n, x); copy(x, v)
view(x, [-1, 6]); reshape(s, [1, 1]); unflatten.int(x, -1, [2, -1]); squeeze(x[:1, :, :1]); squeeze.dim(x, 1)
squeeze.dim(x[:, :1], -2); unsqueeze(x, -1); permute(x, [2, 0, 1]); movedim.int(x, 0, -1); transpose.int(x, 0, -1)
t(y); t(v); expand_as(v, x); expand(y[:, :1], [2, -1, 5]); repeat(y, [2, 1, 2]); tile(x, [2])
repeat_interleave.self_int(x, 2, 1); roll(x, [5]); repeat_interleave.self_int(y, 3); pixel_shuffle(im, 2)
pixel_unshuffle(im[:, :, 1:], 3); roll(x, [1, -5], [1, 2]); unfold(im, 2, 3, 2); slice.Tensor(x, 2, -3, None, 2)
slice.Tensor(x, 1, 5, 9); narrow(x, -1, -3, 2); select.int(x, 1, -1); slice_scatter(x, x[..., :2], 2, 1, None, 2)
select_scatter(x, y, 0, -1); split.Tensor(x, 3, -1); chunk(im, 3, 2); split_with_sizes(x, [1, 0, 2], 1); unbind.int(y)
cat([y, n, v[:0]], -1); stack([y, y], -1); flip(x, [0, -1]); constant_pad_nd(x, [1, -1, 0, 2], 7)
pad(x, [2, 1], "circular"); reflection_pad2d(im, [1, 2, 3, 0]); tril(x, -1); replication_pad1d(x, [2, 3]); triu(m, 1)
zeros([2, 0]); ones([3], dtype=torch.bool); full([2], 3); full_like(n, 2.5); new_full(x, [2], 4); new_ones(n, [2])
new_zeros(x, []); fill.Scalar(y, 2); scalar_tensor(2); arange(4); eye(2); eye.m(2, 3); arange.start(1.5, 4)
arange.start_step(9, 0, -4); linspace(-1, 2, 5); embedding(y, i); index_select(x, -1, i[0]); gather(y, 1, i)
gather(y, 0, i); index.Tensor(x, [None, i, -i[0]]); index.Tensor(im, [i[0] // 2, None, i]); one_hot(i, 4)
index_put(x, [None, i[0]], v); index_put(im, [i[0] // 2, None, i], im[0, :, 0], True); index_put(y, [m], s)
index_put(x, [None, m], s, True); scatter.src(y, 1, i[:1], y); scatter.value(y, 0, i, 7); scatter_add(y, 1, i, y)
scatter_reduce.two(y, 1, i, y, "amax", include_self=False); scatter_reduce.two(n, 0, i, n, "mean"); sort(odd, 0, True)
scatter_reduce.two(y, 1, i, y, "mean", include_self=False); index_add(x, 1, i[1], x, alpha=2); topk(x, 2, 1); sort(odd)
topk(x, 3, -1, False); cumsum(m, 1); cumprod(x, -2); mm(y, y.T); bmm(x, x.mT); matmul(x, v); mv(y, v); dot(v, v)
linear(x, y, c); linear(x, v); addmm(c, y, y.T, beta=2, alpha=3); addmm(odd[:3], y, y.T, beta=0); baddbmm(s, x, x.mT)
einsum("...j,ij->i...", [x, y]); outer(v, c); sum(m); sum.dim_IntList(x, [0, -1], True); sum.dim_IntList(s, [0])
prod.dim_int(n, 1); mean.dim(x, None, True); amin(x, [1]); max.dim(x, 1); min.dim(odd, 0, True); argmax(x, None, True)
argmin(x, 1); any(n); all.dim(m, 1); any.dim(m, 0, True); logsumexp(x, [0, 2]); linalg_vector_norm(x, 1, [1], True)
linalg_vector_norm(x, -torch.inf, [2]); norm.ScalarOpt_dim(x, 3, [0])
var.correction(x, [1], correction=2, keepdim=True); var_mean.correction(x, [0, 2], correction=0); std.dim(x, [2])
softmax.int(n, 0, torch.float32); _log_softmax(x, 1, False); _safe_softmax(y.where(m, -torch.inf), 1)
layer_norm(x, [3, 4], y); native_layer_norm(x, [4], None, v, 0.1); rms_norm(x, [4], v); group_norm(im, 2, v, v)
native_group_norm(im, None, v, 2, 4, 42, 4, 0.1); batch_norm(im, v, v, v, v*v, False, 0.1, 0.1, False)
batch_norm(x, None, c, None, None, True, 0.1, 0.1, False)
_native_batch_norm_legit_no_training(y, v, None, v, v*v, 0.1, 0.1)
instance_norm(im, v, v, None, None, True, 0.1, 0.1, False); dropout(x, 0.5, False); native_dropout(x, 0.5, False)
scaled_dot_product_attention(q, im, im, None, 0.0, True)
scaled_dot_product_attention(q, im[:, :, :4], im[:, :, 3:], m)
scaled_dot_product_attention(q, im[:, :2], im[:, 2:], im[0, 0].T[:3], scale=0.3, enable_gqa=True)
convolution(im, w, b, [2, 1], [1, 2], [1, 2], False, [0, 0], 2); conv2d(im[0], w, b, [1], [1], [1], 2)
conv3d(im[None], w[:, :, None]); convolution(im, wt, b, [2, 3], [1, 0], [2, 1], True, [1, 2], 2)
conv2d.padding(im, w, None, [1, 1], "same", [1, 1], 2)
conv_transpose1d(im[0].permute(1, 0, 2), wt[:, :, 0], c, [2], [1], [1]); max_pool1d(x, [2]); max_pool3d(im, [2, 2, 3])
max_pool2d(im, [3, 2], [2, 2], [1, 0], [1, 2], True); max_pool2d_with_indices(im, [3, 3], [2, 2], [1, 1])
avg_pool1d(x, [3], [1]); avg_pool2d(im, [3, 3], [2, 2], [1, 1], True)
avg_pool2d(im, [3, 3], [2, 2], [1, 1], True, False); avg_pool3d(im, [2, 2, 2])
avg_pool2d(im, [2, 2], [], [0, 0], False, True, 3); adaptive_avg_pool2d(im, [1, 1]); adaptive_avg_pool2d(im, [7, 2])
_adaptive_avg_pool2d(im, [3, 4]); adaptive_avg_pool1d(x, [7]); upsample_nearest2d(im, [9, 4])
upsample_nearest1d.vec(x, None, [2.6]); upsample_bilinear2d.vec(im, [9, 4], True, None)
upsample_bilinear2d.vec(im, None, False, [1.5, 0.7]); upsample_bicubic2d(im, [9, 8], False)
upsample_trilinear3d(im[None], [5, 3, 1], True)
adaptive_max_pool2d(im, [3, 4]); adaptive_max_pool2d(im, [1, 1]); adaptive_max_pool1d(x, [2]); logit(x, 0.1)
nan_to_num(odd, None, 5.0); fmax(odd, s); fmin(odd, odd); xlogy.Tensor(n, y*y); diagonal(x, -1, 2, 0); diagonal(y, 9)
channel_shuffle(im, 2); slice_copy.Tensor(x, 1, 1); aminmax(x, dim=1); var_mean(x)
_weight_norm_interface(y, c[:, None])
"""
ELEMENTS = dict(
    float16="f16", float32="f32", float64="f64", bool="i1", uint8="ui8", int8="si8", int32="si32", int64="si64"
)
TYPE_CODES = {torch.int32: 3, torch.float32: 6, torch.float64: 7, torch.bool: 11}


class Function:
    """The text of one call."""

    def __init__(self):
        self.lines, self.arguments = [], []

    def emit(self, text, type):
        self.lines.append(f"  %{len(self.lines)} = {text}")
        return f"%{len(self.lines) - 1}", type

    def value(self, x):
        if isinstance(x, torch.Tensor):
            self.arguments.append(x)
            return f"%arg{len(self.arguments) - 1}", type_of(x)
        if isinstance(x, list):
            items = [self.value(each) for each in x]
            kind = "float" if x and isinstance(x[0], float) else "int"
            kind = (
                "optional<vtensor>"
                if any(each is None for each in x)
                else "vtensor"
                if x and torch.is_tensor(x[0])
                else kind
            )
            names, types = (", ".join(item[side] for item in items) for side in (0, 1))
            return self.emit(
                f"torch.prim.ListConstruct {names} : ({types}) -> !torch.list<{kind}>", f"!torch.list<{kind}>"
            )
        x = TYPE_CODES.get(x, x) if isinstance(x, torch.dtype) else x
        kind = "none" if x is None else type(x).__name__
        number = f"{x:.17e}" if kind == "float" and np.isfinite(x) else "0xFFF0000000000000"
        text = {"none": "", "bool": str(x).lower(), "str": f'"{x}"', "float": number}.get(kind, x)
        return self.emit(f"torch.constant.{kind} {text}", f"!torch.{kind}")


def type_of(x):
    return f"!torch.vtensor<[{','.join(map(str, x.shape))}],{ELEMENTS[str(x.dtype)[6:]]}>"


def record(call, context):
    name, _, rest = call.partition("(")
    packet, _, overload = name.partition(".")
    op = getattr(getattr(torch.ops.aten, packet), overload or "default")
    given, named = eval(f"(lambda *given, **named: (given, named))({rest}", {"torch": torch, **ARRAYS})
    result, function = op(*given, **named), Function()
    results = list(result) if isinstance(result, list | tuple) else [result]
    defaults = [named.get(each.name, each.default_value) for each in op._schema.arguments[len(given) :]]
    names, types = (", ".join(side) for side in zip(*map(function.value, [*given, *defaults]), strict=True))
    returned = ", ".join(map(type_of, results))
    made, into = ("!torch.list<vtensor>", "%list") if isinstance(result, list) else (returned, f"%r:{len(results)}")
    if context.is_registered_operation(f"torch.aten.{name}"):
        function.lines.append(f"  {into} = torch.aten.{name} {names} : {types} -> {made}")
    else:
        function.lines.append(f'  {into} = torch.operator "torch.aten.{name}"({names}) : ({types}) -> ({made})')
    if isinstance(result, list):
        function.lines.append(f"  %r:{len(results)} = torch.prim.ListUnpack %list : {made} -> {returned}")
    function.lines.append(f"  return {', '.join(f'%r#{i}' for i in range(len(results)))} : {returned}")
    header = ", ".join(f"%arg{i}: {type_of(x)}" for i, x in enumerate(function.arguments))
    text = "\n".join([f"func.func @main({header}) -> ({returned}) {{", *function.lines, "}"])
    return f"// {call}\n{ir.Module.parse(text, context)}", function.arguments + results


def main():
    context, texts, stream = ir.Context(), [], io.BytesIO()
    dialect.register_dialect(context)
    for call in [f"{name}(x)" for name in UNARY.split()] + CALLS.strip().replace("\n", "; ").split("; "):
        text, arrays = record(call, context)
        texts.append(text)
        for array in arrays:
            np.save(stream, array.numpy())
    Path(__file__).with_name("ops.mlir.gz").write_bytes(gzip.compress("// -----\n".join(texts).encode(), mtime=0))
    Path(__file__).with_name("ops.npy.gz").write_bytes(gzip.compress(stream.getvalue(), mtime=0))


if __name__ == "__main__":
    main()
