"""Exports small networks of our own through torch-mlir, with PyTorch's results for them.

Run it in an environment that has `torch` and `torch-mlir`: `python make.py [NAME...]`. For each network it writes
`NAME.npz`, and `NAME.DIALECT.mlir.gz` for each dialect that torch-mlir manages to lower it to.
"""

import gzip
import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F
from torch_mlir import fx

DIALECTS = {"raw": "raw", "torch": "torch", "tosa": "tosa", "stablehlo": "stablehlo", "linalg": "linalg-on-tensors"}


class Network(nn.Module):
    """A function of some layers and the inputs."""

    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, *inputs):
        return self.function(*self.layers, *inputs)


def mobile():
    def run(stem, depthwise, squeeze, excite, head, x):
        y = depthwise(stem(x))
        y = y * F.hardsigmoid(excite(F.silu(squeeze(F.adaptive_avg_pool2d(y, 1)))))
        return F.log_softmax(head(F.avg_pool2d(y, 3, 2, 1).flatten(1)), -1)

    stem = nn.Sequential(nn.Conv2d(3, 6, 3, 2, 1, bias=False), nn.BatchNorm2d(6), nn.Hardswish())
    depthwise = nn.Sequential(nn.Conv2d(6, 12, 3, padding=2, dilation=2, groups=6), nn.ReLU6())
    layers = stem, depthwise, nn.Conv2d(12, 4, 1), nn.Conv2d(4, 12, 1), nn.Linear(12 * 4 * 3, 5)
    return Network(run, *layers), torch.randn(2, 3, 13, 11)


def unet():
    def run(down, middle, up, out, x):
        skip = down(x)
        low = middle(F.max_pool2d(skip, 2))
        smooth = F.interpolate(low, scale_factor=2, mode="bilinear")
        return torch.sigmoid(out(torch.cat([skip, up(low), smooth, F.interpolate(low, scale_factor=2)], 1)))

    down = nn.Sequential(nn.Conv2d(2, 4, 3, padding=1, padding_mode="reflect"), nn.GroupNorm(2, 4), nn.LeakyReLU(0.1))
    middle = nn.Sequential(nn.Conv2d(4, 4, 3, padding=1), nn.InstanceNorm2d(4, affine=True), nn.PReLU(4))
    return Network(run, down, middle, nn.ConvTranspose2d(4, 3, 3, 2, 1, 1), nn.Conv2d(15, 1, 1)), torch.randn(
        1, 2, 8, 10
    )


def lstm():
    def run(embed, cells, head, tokens):
        states, (hidden, _) = cells(embed(tokens))
        return head(states), hidden

    cells = nn.LSTM(5, 4, batch_first=True, bidirectional=True)
    return Network(run, nn.Embedding(11, 5), cells, nn.Linear(8, 3)), torch.randint(11, (2, 3))


def speech():
    def run(front, cells, x):
        return cells(F.glu(front(F.pad(x, (2, 0))), 1).permute(2, 0, 1))[0].mean(0)

    return Network(run, nn.Sequential(nn.Conv1d(3, 8, 3, 2), nn.ELU(), nn.MaxPool1d(2)), nn.GRU(4, 5)), torch.randn(
        2, 3, 13
    )


def vision():
    def run(patches, block, x):
        tokens = patches(x).flatten(2).transpose(1, 2)
        return block(torch.cat([tokens.mean(1, keepdim=True), tokens], 1))[:, 0].softmax(-1)

    block = nn.TransformerEncoderLayer(8, 2, 12, activation="gelu", batch_first=True, norm_first=True)
    return Network(run, nn.Conv2d(3, 8, 4, 4), block), torch.randn(2, 3, 8, 12)


def llama():
    def rotated(x):
        angle = torch.arange(x.shape[2])[:, None] * 100 ** -(torch.arange(2) / 2)
        first, second = x.chunk(2, -1)
        return torch.cat([first * angle.cos() - second * angle.sin(), second * angle.cos() + first * angle.sin()], -1)

    def run(embed, norm, project, gate, down, tokens):
        x = embed(tokens)
        q, k, v = (part.unflatten(-1, (-1, 4)).transpose(1, 2) for part in project(norm(x)).split([8, 4, 4], -1))
        k, v = (part.repeat_interleave(2, 1) for part in (rotated(k), v))
        x = x + F.scaled_dot_product_attention(rotated(q), k, v, is_causal=True).transpose(1, 2).flatten(2)
        a, b = gate(norm(x)).chunk(2, -1)
        logits = (x + down(F.silu(a) * b)) @ embed.weight.T
        return logits, logits.argmax(-1)

    layers = nn.Embedding(13, 8), nn.RMSNorm(8), nn.Linear(8, 16), nn.Linear(8, 12), nn.Linear(6, 8)
    return Network(run, *layers), torch.randint(13, (2, 5))


def experts():
    def run(router, stacked, x):
        scores, chosen = router(x).topk(2)
        gates = torch.zeros(x.shape[0], 4).scatter_add(1, chosen, scores.softmax(-1))
        outputs = F.softplus(stacked(x)).unflatten(1, (4, 3))
        return torch.einsum("te,ted->td", gates, outputs).cumsum(0), outputs.gather(
            1, chosen[..., None].expand(-1, -1, 3)
        )

    return Network(run, nn.Linear(6, 4), nn.Linear(6, 12)), torch.randn(7, 6)


def graph():
    def run(message, update, x, edges):
        gathered = torch.zeros_like(x).index_put((edges[1],), torch.tanh(message(x[edges[0]])), accumulate=True)
        return F.normalize(update(gathered + x).clamp(-1, 1), dim=1)

    return Network(run, nn.Linear(4, 4), nn.Linear(4, 3)), torch.randn(5, 4), torch.randint(5, (2, 9))


def any_length():
    """Exported with a dynamic batch and length."""

    def run(embed, project, norm, tokens):
        x = embed(tokens) + embed(torch.arange(tokens.shape[1]))
        q, k, v = project(x).view(*tokens.shape, 3, 2, 3).permute(2, 0, 3, 1, 4)
        weights = (q @ k.mT / 3**0.5).masked_fill(tokens[:, None, None] == 0, -1e9).softmax(-1)
        return norm(x + (weights @ v).transpose(1, 2).reshape(x.shape))[:, 1:].mean(1)

    return Network(run, nn.Embedding(32, 6), nn.Linear(6, 18), nn.LayerNorm(6)), torch.randint(4, (3, 5))


NETWORKS = {each.__name__: each for each in (mobile, unet, lstm, speech, vision, llama, experts, graph, any_length)}


def export(name):
    torch.manual_seed(0)
    network, *inputs = NETWORKS[name]()
    with torch.no_grad():
        for statistic in (buffer for key, buffer in network.named_buffers() if "running" in key):
            statistic.uniform_(0.5, 1.5)
        outputs = network.eval()(*inputs)
    arrays = {f"input{i}": x for i, x in enumerate(inputs)}
    arrays |= {f"output{i}": y for i, y in enumerate(outputs if isinstance(outputs, tuple) else [outputs])}
    np.savez_compressed(Path(__file__).with_name(f"{name}.npz"), **{key: x.numpy() for key, x in arrays.items()})
    sizes = {0: torch.export.Dim("batch", max=64), 1: torch.export.Dim("length", min=3, max=32)}
    program = torch.export.export(network, tuple(inputs), dynamic_shapes=((sizes,),) if name == "any_length" else None)
    for dialect, output_type in DIALECTS.items():
        if (name, dialect) == ("any_length", "linalg"):
            continue  # torch-mlir casts the tokens to a length of 1 there, so the file is not a valid program
        try:
            text = str(fx.export_and_import(program, output_type=output_type))
        except Exception:
            print(f"torch-mlir cannot lower {name} to {dialect}")
        else:
            Path(__file__).with_name(f"{name}.{dialect}.mlir.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    for name in sys.argv[1:] or NETWORKS:
        export(name)
