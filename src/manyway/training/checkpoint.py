"""A training run's state on disk."""

import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from manyway.errors import ManywayError, first_line
from manyway.files import replacing


@dataclass(frozen=True)
class Checkpoint:
    """``run`` identifies the settings and pictures; another run's state is refused."""

    path: Path
    run: str

    def load(self) -> dict[str, Any] | None:
        if not self.path.exists():
            return None
        try:
            saved = torch.load(self.path, "cpu", weights_only=True)
            run, state = saved["run"], saved["state"]
        except (pickle.UnpicklingError, RuntimeError, EOFError, KeyError) as error:
            raise ManywayError(
                f"{self.path}: not a checkpoint ({first_line(error)}). Delete it to "
                "start again."
            ) from error
        if run != self.run:
            raise ManywayError(
                f"{self.path}: is of a run with other settings or pictures. Delete it "
                "to start again, or name another output."
            )
        return state

    def save(self, state: dict[str, Any]) -> None:
        with replacing(self.path) as draft, draft.open("wb") as file:
            torch.save({"run": self.run, "state": state}, file)
