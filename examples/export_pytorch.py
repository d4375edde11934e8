"""Trains a small classifier in PyTorch and exports it as MLIR. It needs the packages `torch` and `torch-mlir`."""

from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch_mlir import fx

torch.manual_seed(0)
model = nn.Sequential(
    nn.Conv2d(1, 8, 3, padding=1),
    nn.BatchNorm2d(8),
    nn.ReLU(),
    nn.MaxPool2d(2),
    nn.Conv2d(8, 8, 3),
    nn.ReLU(),
    nn.AdaptiveAvgPool2d(1),
    nn.Flatten(),
    nn.Linear(8, 4),
)


def stripes(count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Noisy 16x16 images of stripes, and their direction in steps of 45 degrees."""
    labels, place = torch.arange(count) % 4, torch.arange(16.0)
    angle = (labels * torch.pi / 4).view(-1, 1, 1, 1)
    phase = place * angle.sin() + place[:, None] * angle.cos() + 7 * torch.rand(count, 1, 1, 1)
    return phase.sin() + 0.5 * torch.randn(count, 1, 16, 16), labels


optimizer = torch.optim.Adam(model.parameters(), 0.02)
for _ in range(100):
    images, labels = stripes(32)
    optimizer.zero_grad()
    nn.functional.cross_entropy(model(images), labels).backward()
    optimizer.step()

images, labels = stripes(8)
exported = torch.export.export(model.eval(), (images,), dynamic_shapes=[{0: torch.export.Dim("batch")}])
here = Path(__file__).parent
(here / "stripes.mlir").write_text(str(fx.export_and_import(exported, output_type="torch")))
np.savez(here / "stripes.npz", images=images.numpy(), labels=labels.numpy(), scores=model(images).detach().numpy())
