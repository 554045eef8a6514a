"""The usual recipe, as a whole process: timm's loop on DINOv2-S, then prototypes.

``recipe.py STATE QUERIES [SUPPORT]`` fits on SUPPORT, or else loads STATE.
"""

import sys
from pathlib import Path

import timm
import torch
from PIL import Image

BACKBONE, SIZE = "vit_small_patch14_reg4_dinov2.lvd142m", 224


class Files(torch.utils.data.Dataset):
    def __init__(self, paths, transform):
        self.paths, self.transform = paths, transform

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        return self.transform(Image.open(self.paths[index]).convert("RGB"))


def usual_loop(name: str = BACKBONE, device: str = "cpu"):
    """Returns a function from files to features."""
    fixed = timm.get_pretrained_cfg(name).fixed_input_size
    model = timm.create_model(
        name, pretrained=True, num_classes=0, img_size=SIZE if fixed else None
    )
    config = timm.data.resolve_data_config({"input_size": (3, SIZE, SIZE)}, model=model)
    transform = timm.data.create_transform(**config)
    model.eval().to(device)

    def embed(paths, workers: int = 0, autocast: bool = False) -> torch.Tensor:
        files = Files(paths, transform)
        # Python's default, forkserver, would have each worker import torch again.
        start = "fork" if workers else None
        loader = torch.utils.data.DataLoader(
            files, 32, num_workers=workers, multiprocessing_context=start
        )
        with torch.no_grad(), torch.autocast(device, torch.bfloat16, autocast):
            return torch.cat([model(batch.to(device)).cpu() for batch in loader])

    return embed


def listed(table: str) -> tuple[list[str], list[str]]:
    rows = [line.split("\t") for line in Path(table).read_text().splitlines()[1:]]
    return [path for path, _ in rows], [label for _, label in rows]


if __name__ == "__main__":
    from easyfsl.methods import PrototypicalNetworks

    state, queries, *support = sys.argv[1:]
    embed, head = usual_loop(), PrototypicalNetworks()
    if support:
        paths, labels = listed(support[0])
        torch.save((embed(paths), labels), state)
    features, labels = torch.load(state)
    classes = sorted(set(labels))
    head.process_support_set(features, torch.tensor([*map(classes.index, labels)]))
    paths = listed(queries)[0]
    # Loader workers pay only where there are many large files to decode.
    large = len(paths) > 1 and Path(paths[0]).stat().st_size > 1e6
    asked = embed(paths, workers=2 * large)
    torch.save(asked, f"{state}.queries")
    print(*(classes[at] for at in head(asked).argmax(1)), sep="\n")
