"""What a network minimizes at each step: a seeded batch of views, and its loss."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import batched
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from saliency_cli.config.schema import TrainNet
from saliency_cli.training.network import augment
from saliency_cli.training.network.architecture.network import DistillationHead, SaliencyNet
from saliency_cli.training.trainer import DEVICE

_COARSE_WEIGHT, _PRESENCE_WEIGHT = 0.4, 0.05
_PRESENT_LOGIT, _ABSENT_LOGIT = 4, -2
"""Beyond these there is no gradient, so a dataset with no empty image keeps the presence head. They
are asymmetric because losing an object is worse than marking scenery."""
_IOU_SMOOTHING = 0.001


class Objective:
    """Every random draw depends only on the seed and the step, so resuming changes nothing."""

    def __init__(self, model: SaliencyNet, paths: Sequence[Path], settings: TrainNet) -> None:
        self._settings = settings
        self.module = nn.ModuleDict({"net": model, "distillation": DistillationHead()})
        paths_by_size = defaultdict(list)
        for path in paths:
            paths_by_size[len(np.load(path)["mask"])].append(path)
        rng = np.random.default_rng([settings.seed, 0])
        self.batches: list[tuple[Path, ...]] = []
        for _ in range(settings.epochs):
            epoch: list[tuple[Path, ...]] = []
            for group in paths_by_size.values():
                rng.shuffle(group)
                epoch += batched(group, settings.batch_size, strict=False)
            rng.shuffle(epoch)
            self.batches += epoch

    def compute_loss(self, step: int) -> Tensor:
        """Return the loss of batch `step`. An empty mask trains only the presence head."""
        batch = self._load_batch(step)
        for module in self.module.modules():
            # A batch has one input size, and so its statistics are not the dataset's.
            if isinstance(module, nn.BatchNorm2d) and not self._settings.from_scratch:
                module.eval()
        masks = batch["mask"][:, None].float() / 255
        tokens = batch["tokens"].float() if "tokens" in batch else None
        prediction = self.module["net"](batch["image"], tokens)
        has_object = masks.amax((1, 2, 3)) > 0.5
        coarse_losses = _compute_mask_losses(
            prediction.coarse_logits, functional.avg_pool2d(masks, 8)
        )
        losses = _compute_mask_losses(prediction.logits, masks) + _COARSE_WEIGHT * coarse_losses
        logit = prediction.presence_logit
        hinge = torch.where(has_object, _PRESENT_LOGIT - logit, logit - _ABSENT_LOGIT).relu()
        loss = (has_object * losses + _PRESENCE_WEIGHT * hinge).mean()
        if "teacher_tokens" in batch:
            predicted_tokens = self.module["distillation"](*prediction.features)
            error = functional.mse_loss(predicted_tokens, batch["teacher_tokens"])
            loss = loss + self._settings.teacher * error
        return loss

    def _load_batch(self, step: int) -> dict[str, Tensor]:
        rng = np.random.default_rng([self._settings.seed, 1, step])
        remaining = 1 - (step + 0.5) / len(self.batches)
        # Early views are smaller. They teach nearly as much, at a fraction of the cost.
        reduction, views = math.floor(3 * remaining), []
        for sample in (dict(np.load(path)) for path in self.batches[step]):
            if "tokens" in sample:
                views.append(augment.crop_sample(sample, len(sample["tokens"]) - reduction, rng))
            else:
                size = len(sample["mask"]) - 32 * reduction
                views.append(augment.warp_sample(sample, size, min(1, 4 * remaining), rng))
        return {
            key: torch.from_numpy(np.stack([view[key] for view in views])).to(DEVICE)
            for key in views[0]
        }


def _compute_mask_losses(logits: Tensor, masks: Tensor) -> Tensor:
    """Return (B,): cross-entropy for calibrated pixels, plus soft IoU for small objects."""
    probabilities, axes = logits.sigmoid(), (1, 2, 3)
    intersection = (probabilities * masks).mean(axes)
    union = (probabilities + masks).mean(axes) - intersection
    entropy = functional.binary_cross_entropy_with_logits(logits, masks, reduction="none")
    return 2 * entropy.mean(axes) + 1 - (intersection + _IOU_SMOOTHING) / (union + _IOU_SMOOTHING)
