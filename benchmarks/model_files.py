"""The benchmark's models as ONNX files, and example inputs for them.

`python -m benchmarks.model_files [NAME...]` fetches the files and prints their paths. They are kept in the folder that
PYRE_BENCH_MODELS names, by default ~/.cache/pyre_nb/models. Most of the models are exported with PyTorch. If it is not
installed, it goes into a temporary environment for as long as the export takes.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import venv
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

Inputs = dict[str, np.ndarray]


def example_inputs(name: str, batch: int = 1, tokens: int = 128) -> Inputs:
    "Seeded inputs, in the model's order. Only MiniLM has dynamic sizes, so only it follows `batch` and `tokens`."
    random = np.random.default_rng(0)
    if name == "resnet50":
        return {"pixel_values": random.standard_normal((1, 3, 224, 224), np.float32)}
    if name == "distilgpt2":
        return {"input_ids": random.integers(0, 50257, (1, 64))}
    if name == "wav2vec2":
        return {"input_values": random.standard_normal((1, 32000), np.float32)}
    if name == "t5_small":
        return {
            "input_ids": random.integers(0, 32000, (1, 64)),
            "decoder_input_ids": random.integers(0, 32000, (1, 32)),
        }
    ids = random.integers(1000, 30000, (batch, tokens))
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}


def export(name: str, repository: str, architecture: str, path: Path, **settings: object) -> None:
    "Export the logits of a `transformers` model, as one file with its weights inside."
    import torch
    import transformers

    class Logits(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = getattr(transformers, architecture).from_pretrained(repository, **settings)

        def forward(self, *tensors: torch.Tensor) -> torch.Tensor:
            return self.model(**dict(zip(inputs, tensors, strict=True))).logits

    inputs = example_inputs(name)
    arguments = tuple(torch.from_numpy(array) for array in inputs.values())
    torch.onnx.export(
        Logits().eval(), arguments, path, input_names=list(inputs), output_names=["logits"], external_data=False
    )


def download(repository: str, file: str, path: Path) -> None:
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download(repository, file), path)


MODELS: dict[str, Callable[[Path], None]] = {
    "resnet50": partial(export, "resnet50", "microsoft/resnet-50", "AutoModelForImageClassification"),
    "distilgpt2": partial(export, "distilgpt2", "distilbert/distilgpt2", "AutoModelForCausalLM", use_cache=False),
    "wav2vec2": partial(export, "wav2vec2", "facebook/wav2vec2-base-960h", "AutoModelForCTC"),
    "t5_small": partial(
        export, "t5_small", "google-t5/t5-small", "AutoModelForSeq2SeqLM", use_cache=False, attn_implementation="eager"
    ),
    "minilm": partial(download, "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "minilm_quantized": partial(download, "Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
}


EXPORTED = ("resnet50", "distilgpt2", "wav2vec2", "t5_small")
EXPORTER = ("torch==2.13.0", "transformers", "onnx", "onnxscript")


def path_of(name: str) -> Path:
    return Path(os.environ.get("PYRE_BENCH_MODELS", "~/.cache/pyre_nb/models")).expanduser() / f"{name}.onnx"


def make(name: str) -> None:
    "Write one model's file. An interrupted run leaves no partial file in the cache."
    path = path_of(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        partial_file = Path(scratch) / path.name
        MODELS[name](partial_file)
        partial_file.replace(path)


def fetch(names: Sequence[str]) -> list[Path]:
    "The ONNX files of some of `MODELS`. Those that are missing are made by another process, to keep this one small."
    if missing := [name for name in names if not path_of(name).exists()]:
        with tempfile.TemporaryDirectory() as scratch:
            python = sys.executable
            if set(missing) & set(EXPORTED) and not all(map(find_spec, ("torch", "transformers", "onnxscript"))):
                print("Installing PyTorch to export the models, once.", file=sys.stderr)
                venv.create(scratch, with_pip=True)
                python = str(Path(scratch, "bin", "python"))
                subprocess.run([python, "-m", "pip", "install", "--quiet", "--no-compile", *EXPORTER], check=True)
            subprocess.run([python, "-P", __file__, "--make", *missing], check=True, stdout=sys.stderr)
    return [path_of(name) for name in names]


if __name__ == "__main__":
    if sys.argv[1:2] == ["--make"]:
        for model in sys.argv[2:]:
            make(model)
    else:
        print(*fetch(sys.argv[1:] or list(MODELS)), sep="\n")
