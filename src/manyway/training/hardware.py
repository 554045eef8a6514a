"""Where training runs, at what precision, and where its large arrays lie."""

import math
import shutil
import tempfile
import timeit
from dataclasses import dataclass

import torch
from torch import Tensor

from manyway.errors import ManywayError
from manyway.learners.engines import choose_runtime
from manyway.training.settings import Precision

# A ViT-S keeps about 80 MB a picture for its backward pass, at 224 pixels in f32.
_CPU_CHUNK = 16
_GPU_BYTES_A_PICTURE = 400e6
_LARGEST_IN_MEMORY = 256e6


@dataclass(frozen=True)
class Hardware:
    device: str = "cpu"
    bf16: bool = False

    @classmethod
    def choose(
        cls, engine: str = "auto", precision: Precision = "auto", tolerated: bool = True
    ) -> Hardware:
        """``tolerated`` says whether the backbone bears half precision."""
        device = choose_runtime(engine).device
        if precision != "auto":
            return cls(device, precision == "bf16")
        if device == "cuda":
            return cls(device, tolerated and torch.cuda.is_bf16_supported(False))
        return cls(device, tolerated and device == "cpu" and _bf16_is_faster())

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device, torch.bfloat16, enabled=self.bf16)

    def chunk(self, size: int) -> int:
        """How many pictures' activations to hold at once."""
        count: float = _CPU_CHUNK
        if self.device == "cuda":
            count = torch.cuda.mem_get_info()[1] / _GPU_BYTES_A_PICTURE
        return max(1, round(count * (224 / size) ** 2))

    def bank(self, shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
        """An empty array: on the GPU if there is room, else on disk if it is large."""
        count = math.prod(shape)
        size = count * dtype.itemsize
        if self.device == "cuda" and size < torch.cuda.mem_get_info()[0] / 3:
            return torch.empty(shape, dtype=dtype, device="cuda")
        if size < _LARGEST_IN_MEMORY:
            return torch.empty(shape, dtype=dtype)
        # A mapped file that outgrows its disk kills the process.
        if shutil.disk_usage(folder := tempfile.gettempdir()).free < size:
            raise ManywayError(
                f"{folder}: training needs {size / 1e9:.1f} GB here. Free some, or set "
                "TMPDIR to another folder."
            )
        with tempfile.NamedTemporaryFile() as file:
            return torch.from_file(file.name, True, count, dtype=dtype).view(shape)

    def gflops(self) -> float:
        """The pace of a large matrix product."""
        side = 1024 if self.device == "cpu" else 4096
        square = torch.ones(side, side, device=self.device)
        with self.autocast():
            seconds = timeit.repeat(lambda: (square @ square)[0, 0].item(), number=1)
        return 2 * side**3 / 1e9 / min(seconds)


def _bf16_is_faster() -> bool:
    """Without AMX, Intel's bf16 products run at half the pace of its f32 ones."""
    has = torch.cpu.get_capabilities().get
    return bool(has("amx_bf16" if "Intel" in has("cpu_name", "") else "avx512_bf16"))
