"""The seeded, resumable loop that trains the networks and the refiner."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn

from saliency_cli.io.files import replace_atomically
from saliency_cli.training.optimizers import LR_SCALE_KEY, create_optimizers

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
_WARMUP_FRACTION, _DECAY_FRACTION = 0.02, 0.8
"""The fractions of the steps over which the learning rate rises, and falls to zero."""
_CHECKPOINT_INTERVAL_SECONDS = 60


class TrainingTask(NamedTuple):
    """A module, its loss, and how to export it."""

    module: nn.Module
    compute_loss: Callable[[int], Tensor]
    """Takes the step. It must depend only on that and the weights, so that resuming is exact."""
    step_count: int
    encode_file: Callable[[], bytes]
    digest: str
    """Of the settings, samples and initial weights. Only a task with the same digest resumes."""


class Trainer:
    """Minimizes the loss of a task. A resumed run gives the same weights as an unbroken one."""

    def __init__(
        self, task: TrainingTask, checkpoint_directory: Path, learning_rate: float, seed: int
    ) -> None:
        self._task, self._peak_learning_rate, self._seed = task, learning_rate, seed
        self._checkpoint_path = checkpoint_directory / f"{task.digest}.pt"
        task.module.to(DEVICE, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._optimizers = create_optimizers(task.module)
        self.step = 0
        if self._checkpoint_path.exists():
            checkpoint = torch.load(self._checkpoint_path, map_location=DEVICE, weights_only=True)
            task.module.load_state_dict(checkpoint["weights"])
            for optimizer, state in zip(self._optimizers, checkpoint["optimisers"], strict=True):
                optimizer.load_state_dict(state)
            self.step = checkpoint["done"]

    def run_steps(self) -> Iterator[float]:
        """Run the remaining steps, and yield the loss of each."""
        self._task.module.train()
        last_save_time = time.monotonic()
        while self.step < self._task.step_count:
            torch.set_flush_denormal(True)  # Saturated sigmoids give denormals, which are slow.
            try:
                loss = self._update_weights()
            finally:
                torch.set_flush_denormal(False)
            self.step += 1
            if (
                self.step == self._task.step_count
                or time.monotonic() - last_save_time > _CHECKPOINT_INTERVAL_SECONDS
            ):
                self._save_checkpoint()
                last_save_time = time.monotonic()
            yield loss

    def _save_checkpoint(self) -> None:
        checkpoint = {
            "weights": self._task.module.state_dict(),
            "optimisers": [optimizer.state_dict() for optimizer in self._optimizers],
            "done": self.step,
        }
        with replace_atomically(self._checkpoint_path) as temporary_path:
            torch.save(checkpoint, temporary_path)

    def _update_weights(self) -> float:
        """Run one optimization step, and return its loss."""
        progress = (self.step + 0.5) / self._task.step_count
        schedule = min(progress / _WARMUP_FRACTION, 1, (1 - progress) / _DECAY_FRACTION)
        torch.manual_seed(self._seed + self.step)
        loss = self._task.compute_loss(self.step)
        self._task.module.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(self._task.module.parameters(), 1.0, foreach=True)
        for optimizer in self._optimizers:
            for group in optimizer.param_groups:
                group["lr"] = self._peak_learning_rate * schedule * group[LR_SCALE_KEY]
            optimizer.step()
        return loss.item()
