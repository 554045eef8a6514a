"""What each fine-tuning method minimises on a batch of the support."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from manyway.arrays import Ints
from manyway.training import losses
from manyway.training.settings import Tuning


class Objective(nn.Module):
    """``start`` has the class means that few-shot-baseline's linear head begins at."""

    def __init__(self, settings: Tuning, start: Tensor | None = None) -> None:
        super().__init__()
        self.settings = settings
        # Steps whose classes made a single cluster, which leaves CPCC undefined.
        self.flat_steps = 0
        if start is not None:
            self.weights = nn.Parameter(normalize(start))
            self.bias = nn.Parameter(start.new_zeros(len(start)))

    def prepare(self, features: Tensor) -> Tensor:
        return losses.zscore(features) if self.settings.zscore else features

    def forward(
        self, features: Tensor, labels: Ints, random: np.random.Generator
    ) -> Tensor:
        """``features`` are of the pictures and then, unless linear, of their copies."""
        settings, features = self.settings, self.prepare(features)
        reduction = "sum" if settings.tuning == "paper" else "mean"
        if settings.loss == "linear":
            logits = normalize(features) @ self.weights.T + self.bias
            truth = torch.as_tensor(labels, device=features.device)
            return cross_entropy(logits, truth, reduction=reduction)
        present, labels = np.unique(labels, return_inverse=True)
        truth = torch.as_tensor(labels, device=features.device)
        clean, copies = features.chunk(2)
        prototypes = losses.prototypes_of(clean, truth, len(present))
        logits = losses.logits_of(copies, prototypes)
        loss = cross_entropy(logits, truth, reduction=reduction)
        if settings.loss == "triplet":
            extra = losses.hierarchical_triplet(
                clean, copies, labels, prototypes, random
            )
            return loss + settings.weight * extra
        if settings.loss == "cpcc":
            fit = losses.cpcc(prototypes, losses.tree_of(prototypes)[0])
            if fit is not None:
                return loss - settings.weight * fit
            self.flat_steps += 1
        return loss
