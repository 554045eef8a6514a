"""The ``.npz`` that ``embed`` writes, and that a fit can take its features from."""

import json
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from manyway.arrays import Floats
from manyway.errors import ManywayError, first_line
from manyway.files import replacing
from manyway.learners.spec import Learner, LearnerSpec


@dataclass(frozen=True)
class FeatureFile:
    """Each picture's row has its learners' features side by side."""

    specs: Sequence[LearnerSpec]
    rows: Mapping[bytes, int]
    features: Floats

    @classmethod
    def read(cls, path: Path) -> FeatureFile:
        try:
            with path.open("rb") as file:
                arrays = np.lib.npyio.NpzFile(file)
                specs = [LearnerSpec.from_json(each) for each in arrays["learners"]]
                digests, features = arrays["digests"], arrays["features"].astype("<f2")
            if features.shape != (len(digests), sum(spec.width for spec in specs)):
                raise ValueError("its arrays do not match")
            if not np.isfinite(features).all():
                raise ValueError("some are not finite")
            rows = {bytes.fromhex(each): row for row, each in enumerate(digests)}
        except (zipfile.BadZipFile, EOFError, KeyError, TypeError, ValueError) as error:
            raise ManywayError(
                f"{path}: not a file of features ({first_line(error)}). Make it again "
                "with `manyway embed`."
            ) from error
        return cls(specs, rows, features)

    def learners(self) -> list[Learner]:
        hub = ("hub", "none")
        if own := [s.name for s in self.specs if (s.origin, s.quantisation) != hub]:
            raise ManywayError(
                f"these features are from {own[0]}, whose weights the model needs. "
                "Give the same --learner options as to `manyway embed`."
            )
        return [Learner(spec) for spec in self.specs]

    def get(self, digest: bytes, learner: Learner) -> bytes | None:
        start = 0
        for spec in self.specs if digest in self.rows else ():
            if spec.key == learner.spec.key:
                row = self.features[self.rows[digest]]
                return row[start : start + spec.width].tobytes()
            start += spec.width
        return None


def write_features(
    path: Path,
    pictures: Sequence[Path],
    digests: Sequence[bytes],
    features: Floats,
    learners: Sequence[Learner],
    views: object,
) -> None:
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(
            file,
            paths=[str(each) for each in pictures],
            digests=[each.hex() for each in digests],
            features=features,
            views=json.dumps(views),
            learners=[learner.spec.to_json() for learner in learners],
        )
