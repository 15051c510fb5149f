"""Create and cache models. A preset names a module of this package that defines `MODEL`."""

from copy import copy
from dataclasses import dataclass, field
from functools import cache, lru_cache
from importlib import import_module

from msgspec.structs import replace

from saliency_cli.config.loading import load_config
from saliency_cli.config.schema import Config, Network
from saliency_cli.errors import UsageError
from saliency_cli.io.digests import get_file_state
from saliency_cli.models.base import Model


def create_model(config: Config) -> Model:
    """Return the model of `config.method`, without loading its weights."""
    try:
        model_class: type[Model] = import_module(f"{__package__}.{config.implementation}").MODEL
    except (ModuleNotFoundError, AttributeError) as error:
        raise UsageError(f"implementation {config.implementation} is no model: {error}") from error
    return model_class(config)


def load_model(config: Config) -> Model:
    """Return the loaded model of `config`. The last four are cached until a weight file changes."""
    model = create_model(config)
    file_states = map(get_file_state, model.list_weight_files())
    identity = type(model), repr(model.get_weight_settings()), *file_states
    model = _load_cached_model(_CacheKey(model, identity))
    if model.config != config:  # The copy shares the loaded weights.
        model = copy(model)
        model.config = config
    return model


def load_hinted_model(method: str, config: Config) -> Model:
    """Return `method` with its preset's settings, for a hint in a run of `config`.

    The run's own method keeps `network.quality` and `network.device`.
    """
    network = config.network if method == config.method else Network()
    return _load_preset_model(method, Network(quality=network.quality, device=network.device))


@cache
def _load_preset_model(method: str, network: Network) -> Model:
    return load_model(replace(load_config(None, {"method": method}), network=network))


@dataclass(frozen=True)
class _CacheKey:
    model: Model = field(compare=False)
    identity: object


@lru_cache(maxsize=4)
def _load_cached_model(key: _CacheKey) -> Model:
    key.model.load_weights()
    return key.model
