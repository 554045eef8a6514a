"""A learner's graph compiled for this processor, and kept for the next process."""

import hashlib
from collections.abc import Mapping
from functools import cached_property
from io import BytesIO

import openvino

from manyway.learners import file_cache
from manyway.learners.engines import has_avx2_alone
from manyway.learners.engines.graphs import core, graph_of, read_graph
from manyway.learners.engines.rewriting import suit_avx2
from manyway.learners.spec import Learner

# Raised when rewriting changes, so that graphs are compiled again.
_REWRITER = 1


class Compiler:
    def __init__(self, learner: Learner) -> None:
        self._learner = learner

    def compile(self, settings: Mapping[str, object]) -> openvino.CompiledModel:
        # Machines may share a cache.
        processor = core().get_property("CPU", "FULL_DEVICE_NAME"), has_avx2_alone()
        made_of = (self._learner.key, settings, processor, openvino.__version__)
        digest = hashlib.sha256(repr((*made_of, _REWRITER)).encode()).hexdigest()
        if kept := file_cache.recall(entry := f"{digest}.compiled"):
            return core().import_model(BytesIO(kept), "CPU", settings)
        compiled = core().compile_model(self._model, "CPU", settings)
        file_cache.keep(entry, compiled.export_model().getvalue())
        return compiled

    @cached_property
    def _model(self) -> openvino.Model:
        model = read_graph(graph_of(self._learner))
        if has_avx2_alone():
            suit_avx2(model)
        return model
