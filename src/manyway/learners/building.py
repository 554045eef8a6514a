"""Making learners from the hub, folders and modules, and rebuilding their networks."""

import copy
import difflib
import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import safetensors.torch
import timm
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import nn

from manyway.errors import LearnerError, first_line
from manyway.learners.hub import WEIGHTS_FILE, fetch_weights, file_hash
from manyway.learners.network import FeatureNetwork, probe_pixels
from manyway.learners.spec import Learner, LearnerSpec, Origin

CONFIG_FILE = "config.json"
_SHAPING = ("input_size", "fixed_input_size", "num_classes", "first_conv", "classifier")
Levels = Sequence[float] | None


def from_hub(name: str, size: int | None, mean: Levels, std: Levels) -> Learner:
    config = _hub_config(name)
    name = f"{config['architecture']}.{config['tag']}"
    path = fetch_weights(config["hf_hub_id"])
    spec = _outline(name, "hub", file_hash(path), config, size, mean, std)
    learner = Learner(replace(spec, revision=path.parent.name))
    return _measured(learner)


def from_folder(folder: Path, size: int | None, mean: Levels, std: Levels) -> Learner:
    try:
        config = (folder / CONFIG_FILE).read_bytes()
        model = timm.create_model(f"local-dir:{folder}", pretrained=True)
    except Exception as error:
        raise LearnerError(
            f"{folder}: not a folder with a timm {CONFIG_FILE} and weights "
            f"({first_line(error)})."
        ) from error
    # Saved again because the folder's own file may be a pickle.
    assets = {CONFIG_FILE: config, WEIGHTS_FILE: _weights_of(model)}
    name, weights = folder.resolve().name, _hash(assets[WEIGHTS_FILE])
    spec = _outline(name, "folder", weights, model.pretrained_cfg, size, mean, std)
    return _measured(Learner(spec, assets))


def from_module(module: Any, size: int | None, mean: Levels, std: Levels) -> Learner:
    module = frozen_copy(module)
    config = getattr(module, "pretrained_cfg", {})
    name = config.get("architecture", type(module).__name__)
    # A built transformer takes one size only.
    size = size or getattr(getattr(module, "patch_embed", None), "img_size", [0])[0]
    spec = _outline(name, "module", module_hash(module), config, size, mean, std)
    learner = _measured(Learner(spec, module=module))
    output = build_network(learner).features(probe_pixels(spec.size)).astype("float16")
    return replace(
        learner, spec=replace(learner.spec, revision=_hash(output.tobytes()))
    )


def cut_short(learner: Learner, depth: int | None) -> Learner:
    if not depth:
        return learner
    return _measured(replace(learner, spec=replace(learner.spec, depth=depth)))


def no_larger_than(learner: Learner, size: int) -> Learner:
    """A module stays as it is, since it may take one size only."""
    if learner.spec.size <= size or learner.spec.origin == "module":
        return learner
    return _measured(replace(learner, spec=replace(learner.spec, size=size)))


def untrained(architecture: str, size: int, seed: int) -> Learner:
    """A timm ResNet with fresh weights, and no classifier."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        # timm would start each block silent, which stalls a short run near chance.
        model = timm.create_model(architecture, num_classes=0, zero_init_last=False)
    weights = _weights_of(model)
    config = model.pretrained_cfg
    spec = _outline(architecture, "folder", _hash(weights), config, size, None, None)
    assets = {CONFIG_FILE: _config_of(model, spec, {}), WEIGHTS_FILE: weights}
    return _measured(Learner(spec, assets))


def with_weights(learner: Learner, backbone: nn.Module, name: str) -> Learner:
    """A new learner, from ``learner``'s backbone once it has been trained."""
    spec = replace(learner.spec, backbone=name)
    if spec.origin == "module":
        trained = from_module(backbone, spec.size, spec.mean, spec.std)
        return replace(trained, spec=replace(trained.spec, backbone=name))
    stated = json.loads(learner.assets.get(CONFIG_FILE, "{}"))
    weights = _weights_of(backbone)
    return Learner(
        replace(spec, origin="folder", weights=_hash(weights), revision=""),
        {CONFIG_FILE: _config_of(backbone, spec, stated), WEIGHTS_FILE: weights},
    )


def frozen_copy(module: Any) -> nn.Module:
    if not isinstance(module, nn.Module):
        raise LearnerError(
            "a learner is a timm name, a folder or a torch.nn.Module; got "
            f"{type(module).__name__}."
        )
    # A copy: training the original further must not change a fitted model.
    return copy.deepcopy(module).cpu().float().eval()


def module_hash(module: nn.Module) -> str:
    return _hash(_weights_of(module))


def build_network(learner: Learner) -> FeatureNetwork:
    spec = learner.spec
    if spec.quantisation != "none":
        raise LearnerError(
            f"{spec.name}: an int8 learner cannot be trained. Name one without :int8."
        )
    with _blaming(spec):
        if spec.origin == "hub":
            backbone = _hub_backbone(spec)
        elif spec.origin == "folder":
            backbone = _stored_backbone(spec, learner.assets)
        elif learner.module is not None:
            backbone = copy.deepcopy(learner.module)
        else:
            raise LearnerError(
                f"{spec.name}: running this learner on torch needs its module. Open "
                "the model in Python with manyway.load(path, modules=[module])."
            )
        if spec.depth:
            _keep_blocks(backbone, spec)
        return FeatureNetwork(
            backbone, spec.size, spec.mean, spec.std, spec.reads_attention
        )


def _keep_blocks(backbone: Any, spec: LearnerSpec) -> None:
    if not (hasattr(backbone, "cls_token") and 0 < spec.depth <= len(backbone.blocks)):
        raise LearnerError(
            f"{spec.backbone}: not a transformer of {spec.depth} blocks."
        )
    backbone.blocks = backbone.blocks[: spec.depth]


def _outline(
    name: str,
    origin: Origin,
    weights: str,
    config: Mapping[str, Any],
    size: int | None,
    mean: Levels,
    std: Levels,
) -> LearnerSpec:
    native = config.get("input_size", [224])[-1]
    return LearnerSpec(
        backbone=name,
        origin=origin,
        weights=weights,
        size=size or (native if native <= 256 else 224),
        mean=tuple(map(float, mean or config.get("mean", IMAGENET_DEFAULT_MEAN))),
        std=tuple(map(float, std or config.get("std", IMAGENET_DEFAULT_STD))),
    )


def _config_of(model: Any, spec: LearnerSpec, stated: Mapping[str, Any]) -> bytes:
    """A timm ``config.json`` for this model, as this learner runs it."""
    config = model.pretrained_cfg
    shaping = {key: config[key] for key in _SHAPING if key in config} | {
        "input_size": (3, spec.size, spec.size),
        "num_classes": model.num_classes,
        "mean": spec.mean,
        "std": spec.std,
    }
    options = {k: v for k, v in stated.get("model_args", {}).items() if k != "img_size"}
    options |= {"depth": spec.depth} if spec.depth else {}
    settings = {
        "architecture": stated.get("architecture") or config["architecture"],
        "num_classes": model.num_classes,
        "model_args": options,
        "pretrained_cfg": shaping,
    }
    return json.dumps(settings, indent=2).encode()


def _measured(learner: Learner) -> Learner:
    """Complete a specification with what only running the network shows."""
    network = build_network(learner)
    with _blaming(learner.spec):
        return replace(learner, spec=replace(learner.spec, **network.describe()))


def _hub_config(name: str) -> dict[str, Any]:
    try:
        config = timm.get_pretrained_cfg(name)
    except RuntimeError:
        config = None
    if config is None or not config.hf_hub_id:
        close = difflib.get_close_matches(name, timm.list_pretrained(), n=1)
        hint = f" Did you mean {close[0]}?" if close else ""
        raise LearnerError(
            f"{name}: neither a pretrained timm model nor a folder of weights.{hint}"
        )
    return config.to_dict()


def _hub_backbone(spec: LearnerSpec) -> nn.Module:
    config = _hub_config(spec.backbone)
    path = fetch_weights(config["hf_hub_id"], spec.revision)
    if file_hash(path) != spec.weights:
        raise LearnerError(
            f"{spec.backbone}: the weights in {path} are not the ones recorded "
            f"(SHA-256 {spec.weights[:12]}). Delete that model's folder to fetch them "
            "again."
        )
    return _create(spec.backbone, config, spec.size, safetensors.torch.load_file(path))


def _stored_backbone(spec: LearnerSpec, assets: Mapping[str, bytes]) -> nn.Module:
    """Built from the few settings that shape a network: the rest can name files."""
    stated = json.loads(assets[CONFIG_FILE])
    name, options = stated["architecture"], stated.get("model_args", {})
    if not _is_plain([name, *options, *options.values()]) or any(
        re.search("pretrained|checkpoint|path$|file|dir", key)
        for key in options.keys() - {"drop_path"}
    ):
        raise LearnerError(
            f"{spec.backbone}: its {CONFIG_FILE} has model_args that may name a file."
        )
    given = stated.get("pretrained_cfg", stated)
    config = {key: given[key] for key in _SHAPING if key in given}
    config["num_classes"] = stated.get("num_classes", config.get("num_classes", 1000))
    weights = safetensors.torch.load(assets[WEIGHTS_FILE])
    options |= {"pretrained_cfg": config, "num_classes": config["num_classes"]}
    return _create(name, config, spec.size, weights, **options)


def _is_plain(value: Any) -> bool:
    if isinstance(value, list):
        return all(map(_is_plain, value))
    if isinstance(value, str):
        return bool(re.fullmatch(r"\w*", value))
    return value is None or isinstance(value, int | float)


def _create(
    name: str, config: Mapping[str, Any], size: int, weights: Any, **options: Any
) -> Any:
    if config.get("fixed_input_size"):
        options["img_size"] = size
    # Building draws initial weights; the caller's random stream should not move.
    with torch.random.fork_rng(devices=[]):
        return timm.create_model(
            name,
            pretrained=True,
            pretrained_cfg_overlay={"state_dict": weights},
            **options,
        )


@contextmanager
def _blaming(spec: LearnerSpec) -> Iterator[None]:
    try:
        yield
    except LearnerError:
        raise
    except Exception as error:
        raise LearnerError(
            f"{spec.backbone}: does not run at {spec.size} pixels "
            f"({first_line(error)})."
        ) from error


def _weights_of(module: nn.Module) -> bytes:
    # Cloned because safetensors refuses tensors that share memory.
    return safetensors.torch.save(
        {
            name: value.detach().cpu().clone(memory_format=torch.contiguous_format)
            for name, value in module.state_dict().items()
            if isinstance(value, torch.Tensor)
        }
    )


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
