"""The audit, run in the background and kept while its findings are worked through."""

import threading
from dataclasses import dataclass, field

from manyway.errors import first_line
from manyway.fitting.audit import Duplicate, Need, Sighting, Suspect, audit
from manyway.fitting.outcomes import Confusion
from manyway.server.snapshot import Snapshot


@dataclass(frozen=True)
class Findings:
    """An audit's lists, with no hold on the model that they came from."""

    revision: str | None = None
    mislabelled: list[Suspect] = field(default_factory=list)
    duplicates: list[Duplicate] = field(default_factory=list)
    confused: list[Confusion] = field(default_factory=list)
    needs_photos: list[Need] = field(default_factory=list)

    def still_open(self, snapshot: Snapshot) -> Findings:
        """Less the rows whose pictures or classes have been changed since."""
        shots = snapshot.contents.shots

        def stands(picture: Sighting) -> bool:
            return picture.label in snapshot.holders(picture.id)

        return Findings(
            self.revision,
            [
                each
                for each in self.mislabelled
                if stands(each) and shots(each.suggested)
            ],
            [each for each in self.duplicates if all(map(stands, each.pictures))],
            [each for each in self.confused if all(map(shots, each.labels))],
            [each for each in self.needs_photos if shots(each.label) == each.images],
        )


class Auditor:
    """A large model's audit takes minutes, so no request waits for one."""

    def __init__(self) -> None:
        self.findings, self.running = Findings(), False
        self.error: str | None = None

    def start(self, snapshot: Snapshot) -> None:
        if not self.running and self.findings.revision != snapshot.revision:
            self.running, self.error = True, None
            # A daemon, so that stopping the server need not wait for it.
            threading.Thread(target=self._run, args=[snapshot], daemon=True).start()

    def _run(self, snapshot: Snapshot) -> None:
        try:
            found = audit(snapshot.contents)
            self.findings = Findings(
                snapshot.revision,
                found.mislabelled,
                found.duplicates,
                found.confused,
                found.needs_photos,
            )
        except Exception as error:  # Whoever asks for the findings is told.
            self.error = first_line(error)
        self.running = False
