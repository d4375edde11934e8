"""Run batches of a model on a Dask cluster. It needs `pip install distributed`."""

from pathlib import Path

import numpy as np
from distributed import Client, LocalCluster

import pyre_nb as pyre


def predict(batch: np.ndarray, program: pyre.Program, parameters: list[np.ndarray]) -> np.ndarray:
    return program(batch, *parameters)


if __name__ == "__main__":
    program, random = pyre.compile(Path(__file__).with_name("layer.mlir")), np.random.default_rng(0)
    weights, bias = random.random((256, 128), np.float32), random.random(128, np.float32)
    batches = [random.random((rows, 256), np.float32) for rows in range(100, 108)]
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client:
        client.run(pyre.set_num_threads, 1)
        shared, *parameters = client.scatter([program, weights, bias], broadcast=True)
        results = client.gather(client.map(predict, batches, program=shared, parameters=parameters))
    for batch, result in zip(batches, results, strict=True):
        np.testing.assert_allclose(result, np.maximum(batch @ weights + bias, 0), rtol=1e-4)
    print(f"{len(results)} batches match NumPy")
