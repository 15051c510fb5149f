"""The sequence that `train-net` and `train-refiner` both run."""

import shutil
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from saliency_cli.batch.locking import lock_directory
from saliency_cli.config.schema import TrainNet, TrainRefiner
from saliency_cli.errors import UsageError
from saliency_cli.training.examples import Example
from saliency_cli.training.job import TrainingJob

if TYPE_CHECKING:
    from saliency_cli.training.trainer import TrainingTask

SamplePaths = dict[str, list[Path]]
"""The files of the prepared samples, by the source of their ground truth."""


def run_training(
    job: TrainingJob,
    settings: TrainNet | TrainRefiner,
    *,
    input_weights: Sequence[Path],
    prepare_samples: Callable[[TrainingJob, Sequence[Example], Path], SamplePaths],
    create_task: Callable[[TrainingJob, SamplePaths], TrainingTask],
    validate: Callable[[TrainingJob, Sequence[Example]], str],
) -> str:
    """Train a torch module or resume its training, write it, and return a summary line.

    Args:
        job: The examples, the config and the output path.
        settings: The command's section of `job.config`.
        input_weights: The weight files that the run reads.
        prepare_samples: Writes the samples of the train set into the work directory.
        create_task: Builds the module and its loss. torch is seeded before the call.
        validate: Scores the written file on the validation set.
    """
    if not (find_spec("torch") and find_spec("onnxscript")):
        raise UsageError(
            f"{job.command} needs the extra `train`: in the checkout, run pip install '.[train]'"
        )
    job.check_outputs(input_weights=input_weights)
    train_set, validation_set = job.split_examples(settings.validation)
    work_directory = Path(f"{job.output_path.absolute()}.saliency-work")
    with lock_directory(work_directory):
        samples = prepare_samples(job, train_set, work_directory)

        import torch  # It takes seconds to import, so bad input is rejected first.

        from saliency_cli.training.trainer import Trainer

        torch.set_num_threads(job.runner.thread_count)
        torch.manual_seed(settings.seed)
        task = create_task(job, samples)
        trainer = Trainer(task, work_directory, settings.learning_rate, settings.seed)
        if trainer.step:
            job.runner.log_info(f"Resuming at step {trainer.step} of {task.step_count}")
        with job.runner.create_progress_bar(
            task.step_count, "training", unit="step", done=trainer.step
        ) as progress_bar:
            for loss in trainer.run_steps():
                progress_bar.set_postfix(loss=f"{loss:.3f}", refresh=False)
                progress_bar.update()
        job.write_outputs({job.output_path: task.encode_file()})
    shutil.rmtree(work_directory)
    counts = ", ".join(f"{len(paths)} {source}" for source, paths in samples.items() if paths)
    return (
        f"{job.output_path}: trained on {sum(map(len, samples.values()))} images"
        f"{f' ({counts})' if len(samples) > 1 else ''}; {validate(job, validation_set)}"
    )
