"""Reaching into a backbone for what its last blocks or stages compute."""

import inspect
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from timm.models.vision_transformer import Block, VisionTransformer
from torch import Tensor, nn


@dataclass
class Activations:
    """One forward pass, shallowest first; keys name the block or stage."""

    # Patches as (n, height, width, channels).
    maps: dict[str, Tensor] = field(default_factory=dict)
    class_tokens: dict[str, Tensor] = field(default_factory=dict)
    # What the class token's heads gathered, before the block mixes them.
    attention: dict[str, Tensor] = field(default_factory=dict)
    # The backbone's own summary, where that is not one of the above.
    output: Tensor | None = None


def tap_for(backbone: nn.Module) -> Callable[[Any, Tensor], Activations]:
    if not hasattr(backbone, "forward_intermediates"):
        return _tap_any_module
    options = inspect.signature(backbone.forward_intermediates).parameters  # type: ignore[arg-type]
    return _tap_blocks if "return_prefix_tokens" in options else _tap_stages


def _spread(depth: int) -> list[int]:
    """Three blocks from the last third, counted from zero: 8, 10 and 12 of 12."""
    return sorted({max(round(depth * sixths / 6) - 1, 0) for sixths in (4, 5, 6)})


def _tap_blocks(backbone: Any, pictures: Tensor) -> Activations:
    indices = _spread(len(backbone.blocks))
    with _watching_attention(backbone) as attention:
        last, outputs = backbone.forward_intermediates(
            pictures, indices=indices, norm=True, return_prefix_tokens=True
        )
    found = Activations(attention=attention)
    for index, output in zip(indices, outputs, strict=True):
        patches, prefix = output if isinstance(output, tuple) else (output, None)
        found.maps[f"block{index + 1}"] = patches.permute(0, 2, 3, 1)
        if prefix is not None and getattr(backbone, "cls_token", None) is not None:
            found.class_tokens[f"block{index + 1}"] = prefix[:, 0]
    if getattr(backbone, "global_pool", None) != "token" or not found.class_tokens:
        found.output = backbone.forward_head(last, pre_logits=True)
    return found


@contextmanager
def _watching_attention(backbone: Any) -> Iterator[dict[str, Tensor]]:
    """Fills in the last three blocks' attention, in a plain ViT with a class token."""
    gathered: dict[str, Tensor] = {}

    def watch(name: str, _: nn.Module, inputs: tuple[Tensor]) -> None:
        gathered[name] = inputs[0][:, 0]

    plain = type(backbone) is VisionTransformer and backbone.cls_token is not None
    with ExitStack() as hooks:
        for number, block in [*enumerate(backbone.blocks, start=1)][-3:]:
            if plain and type(block) is Block:
                hook = partial(watch, f"block{number}")
                hooks.enter_context(block.attn.proj.register_forward_pre_hook(hook))
        yield gathered


def _tap_stages(backbone: Any, pictures: Tensor) -> Activations:
    stages = backbone.forward_intermediates(pictures, intermediates_only=True)
    return Activations(_last_stages(stages))


def _last_stages(stages: list[Tensor]) -> dict[str, Tensor]:
    numbered = list(enumerate(stages, start=1))[-3:]
    return {f"stage{index}": stage.permute(0, 2, 3, 1) for index, stage in numbered}


def _tap_any_module(backbone: nn.Module, pictures: Tensor) -> Activations:
    """Watch an unknown module run, and keep what looks like blocks or stages."""
    stacks = [
        each
        for each in backbone.modules()
        if isinstance(each, nn.ModuleList | nn.Sequential)
        and len({type(block) for block in each}) == 1
    ]
    blocks = max(stacks, key=len, default=nn.ModuleList())
    tokens: list[Tensor] = []
    by_height: dict[int, Tensor] = {}

    def watch(module: nn.Module, _: Any, output: Any) -> None:
        tensor = next(_tensors(output), None)
        if tensor is None or tensor.shape[:1] != pictures.shape[:1]:
            return
        if tensor.ndim == 3 and any(module is block for block in blocks):
            tokens.append(tensor)
        elif tensor.ndim == 4 and 1 < tensor.shape[2] == tensor.shape[3]:
            by_height[int(tensor.shape[2])] = tensor

    hooks = [each.register_forward_hook(watch) for each in backbone.modules()]
    try:
        output = next(_tensors(backbone(pictures)), None)
    finally:
        for hook in hooks:
            hook.remove()
    if output is None or output.ndim < 2:
        raise ValueError("it must return a tensor with one row a picture")
    if output.ndim == 3:
        tokens = tokens or [output]
    if tokens:
        found = _split_tokens(tokens)
    else:
        found = Activations(_last_stages(list(by_height.values())))
    if output.ndim == 2 or not found.maps:
        found.output = output.flatten(1)
    return found


def _split_tokens(outputs: list[Tensor]) -> Activations:
    found = Activations()
    for index in _spread(len(outputs)):
        tokens = outputs[index]
        side = math.isqrt(int(tokens.shape[1]))
        prefix = int(tokens.shape[1]) - side * side
        patches = tokens[:, prefix:]
        found.maps[f"block{index + 1}"] = patches.unflatten(1, (side, side))
        if prefix:
            found.class_tokens[f"block{index + 1}"] = tokens[:, 0]
    return found


def _tensors(output: Any) -> Iterator[Tensor]:
    if isinstance(output, Tensor):
        yield output
    elif isinstance(output, Mapping):
        yield from _tensors(list(output.values()))
    elif isinstance(output, list | tuple):
        for each in output:
            yield from _tensors(each)
