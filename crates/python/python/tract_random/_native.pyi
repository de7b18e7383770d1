import os
from collections.abc import Sequence
from typing import Any, TypeAlias, final

from numpy.typing import ArrayLike, NDArray

__all__ = ["__version__", "Options", "Profile", "Session", "convert", "fill", "sample_tokens"]
__version__: str

_Path: TypeAlias = str | os.PathLike[str]
_Given: TypeAlias = tuple[_Path | bytes, Sequence[tuple[str, bytes]]]
_Info: TypeAlias = tuple[str, str, list[int | str | None]]

@final
class Options:
    def __new__(
        cls,
        dims: Sequence[tuple[str, int]],
        generator: str | None,
        time_axes: Sequence[tuple[str | None, int]],
        seed_input_per_row: bool | None,
        f32_to_f16: bool,
        noise: bool,
        carry_state: bool | None,
        workarounds: bool,
        optimize: bool,
        threads: int | None,
        max_tensor_bytes: int | None,
    ) -> Options: ...

@final
class Profile:
    def __new__(cls) -> Profile: ...
    def table(self) -> str: ...
    def save(self, path: _Path) -> None: ...

@final
class Session:
    def __new__(cls, model: _Given, options: Options) -> Session: ...
    def inputs(self) -> list[_Info]: ...
    def outputs(self) -> list[_Info]: ...
    def random_nodes(self) -> list[tuple[_Info, str, str, str | None, bool, str]]: ...
    def metadata(self) -> dict[str, str]: ...
    def warnings(self) -> list[tuple[str, bool]]: ...
    def run(
        self,
        feed: Sequence[tuple[str, ArrayLike]],
        seed: int | list[int] | None,
        step: int | list[int] | None,
        has_noise: bool,
        noise: Sequence[tuple[str, ArrayLike]] | None,
        allow_missing_noise: bool,
        capture: bool,
        run_options: object,
        profile: Profile | None,
    ) -> tuple[list[NDArray[Any]], list[tuple[str, NDArray[Any]]], list[tuple[str, int]]]: ...
    def reseed(self, seed: int | list[int]) -> None: ...
    def reseed_from_entropy(self) -> int: ...
    def save_state(self) -> str: ...
    def load_state(self, json: str) -> None: ...

def convert(model: _Given, options: Options, out: _Path, stock: bool) -> int: ...
def fill(
    distribution: str,
    parameters: Sequence[tuple[str, str, ArrayLike]],
    stream: tuple[int, int, str],
    shape: Sequence[int],
    starts: Sequence[int],
    out: NDArray[Any],
) -> None: ...
def sample_tokens(
    logits: NDArray[Any],
    seed: int | list[int],
    step: int | list[int],
    numbers: Sequence[tuple[str, Sequence[float]]],
    history: Sequence[Sequence[int]] | None,
    bias: Sequence[Sequence[tuple[int, float]]],
) -> tuple[NDArray[Any], NDArray[Any]]: ...
