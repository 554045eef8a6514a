"""Whether answers hold across engines, processes and batches, and nothing is sent."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import DATA, ROOT, flatten, header, load_split, row

import manyway
from manyway.arrays import unit


def lowest_cosine(paths) -> float:
    """Over every part of every view of the default pool."""
    embedders = [manyway.Embedder(engine=name).fit() for name in ("openvino", "torch")]
    fast, plain = (embedder.transform(paths) for embedder in embedders)
    parts = {part for view in embedders[0].views_.values() for part in view}
    return min(
        (unit(fast[:, start:stop]) * unit(plain[:, start:stop])).sum(axis=1).min()
        for start, stop in parts
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queries", type=int, default=200)
    count = parser.parse_args().queries
    # The torch side must be the f32 reference, not a GPU's half precision.
    os.environ["CUDA_VISIBLE_DEVICES"] = ""

    every = flatten(load_split("cars").query)[0]
    queries = list(np.random.default_rng(0).permutation(every)[:count])
    header(f"cars, {len(queries)} queries", "Result")
    row("Lowest cosine to torch f32", f"{lowest_cosine(queries[:64]):.6f}")
    with tempfile.TemporaryDirectory() as folder:
        support = shutil.copytree(DATA / "cars" / "support", Path(folder, "support"))
        model, saved = (
            manyway.Classifier(engine="openvino").fit(support),
            f"{folder}/m.mw",
        )
        model.save(saved)
        answers = model.predict(queries)
        on_torch = manyway.load(saved, engine="torch").predict(queries)
        row(
            "Fitted on OpenVINO, run on torch: same answers (%)",
            np.mean(on_torch == answers),
        )

        subprocess.run(["chmod", "-R", "u+w", support], check=True)
        shutil.rmtree(support)
        os.environ["MANYWAY_CACHE"] = f"{folder}/cache"
        command = [sys.executable, "-m", "manyway", "predict", saved, "--format=jsonl"]
        lines = subprocess.check_output([*command, *queries], text=True).splitlines()
        again = [json.loads(line)["label"] for line in lines]
        row(
            "New process, no pictures or cache: same answers (%)",
            np.mean(again == answers),
        )

        os.environ["MANYWAY_CACHE_GB"] = "0"
        together = model.predict_proba(queries[:32])
        alone = np.concatenate([model.predict_proba(path) for path in queries[:32]])
        gap = abs(together - alone).max()
        row("Alone or in a batch: largest change in a probability", f"{gap:.0e}")
    network = [sys.executable, "-m", "pytest", "-q", ROOT / "tests" / "test_network.py"]
    quiet = subprocess.run(network, capture_output=True).returncode == 0
    row(
        "No network use, and OpenVINO reports without the switch",
        "yes" if quiet else "NO",
    )


if __name__ == "__main__":
    main()
