"""A model, and the requests to it."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._description import ModelMetadata, NodeArg, RandomNode, model_metadata, onnx_type
from ._loading import Model, ModelOptions, native_model, native_options
from ._onnxruntime import CPU, Providers
from ._seeds import Seed, native_seed, native_step

if TYPE_CHECKING:
    from typing_extensions import Unpack

Arrays: TypeAlias = Mapping[str, ArrayLike]


class BernoulliWarning(UserWarning):
    """ONNX Runtime gives a Bernoulli node of the model the opposite probability."""


class InferenceSession:
    """An ONNX or NNEF model that is ready to run, with the methods of ONNX Runtime's class.

    Threads may share it, and a run releases the GIL. A file that cannot be read raises ``OSError``,
    a refused model or request ``ValueError``, and a node that fails ``RuntimeError``. After an
    exception the session is as it was.

    Args:
        path_or_bytes: The model, whose format is known by its content.
        sess_options: ONNX Runtime's options or ours. ``SessionOptions`` says which are read.
        providers: Accepted as ONNX Runtime's. The model runs on the CPU.
        provider_options: Accepted, and not read.
        seed: Where the session's own streams start: a whole number, or one for each row of the
            batch. Without it they start from the system's entropy, also anew in a forked process.
        threads: The threads that one request may use, which change no bit of a result. By default
            all sessions share one for each physical core.
        disabled_optimizers: Accepted, and not read.
        **options: See ``ModelOptions``.
    """

    def __init__(
        self,
        path_or_bytes: Model,
        sess_options: Any = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[Any, Any]] | None = None,
        *,
        seed: Seed | None = None,
        threads: int | None = None,
        disabled_optimizers: Iterable[str] | None = None,
        **options: Unpack[ModelOptions],
    ) -> None:
        if threads is None:
            threads = None if sess_options is None else sess_options.intra_op_num_threads or None
        # ONNX Runtime's own enum may be given too.
        level = getattr(sess_options, "graph_optimization_level", None)
        options.setdefault("optimize", getattr(level, "name", None) != "ORT_DISABLE_ALL")
        if overrides := getattr(sess_options, "_dims", None):
            options["dims"] = {**overrides, **(options.get("dims") or {})}
        _warn_unless_on_cpu(providers)
        # ONNX Runtime's clients read this, though it is private there too.
        self._model_path = (
            os.fspath(path_or_bytes) if isinstance(path_or_bytes, str | os.PathLike) else None
        )
        start = None if seed is None else native_seed(seed)
        self._session = _native.Session(
            native_model(path_or_bytes, options), native_options(options, threads)
        )
        self._profile = (
            _native.Profile() if getattr(sess_options, "enable_profiling", False) else None
        )
        self._profile_prefix = getattr(sess_options, "profile_file_prefix", "onnxruntime_profile_")
        self._profile_file = ""
        self._slots = {name: slot for slot, (name, _, _) in enumerate(self._session.outputs())}
        for warning, is_about_bernoulli in self._session.warnings():
            category = BernoulliWarning if is_about_bernoulli else UserWarning
            warnings.warn(warning, category, stacklevel=2)
        if start is not None:
            self._session.reseed(start)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Arrays,
        run_options: Any = None,
        *,
        seed: Seed | None = None,
        step: Seed | None = None,
        noise: Arrays | bool | None = None,
        allow_missing_noise: bool = False,
    ) -> list[NDArray[Any]]:
        """Answer one request.

        Args:
            output_names: The outputs to return, or ``None`` for all of them.
            input_feed: An array for each input. Another numeric type is converted: floats may
                round, and no integer may change. ``None`` stands for no array.
            run_options: ONNX Runtime's options or ours. Only ``terminate`` is read.
            seed: With a seed, the same inputs always give the same outputs, and the session's own
                streams are left alone. A list gives each row of the batch the noise that
                it would get alone under its seed. Without one, the session's streams go on.
            step: Makes a seeded request one step of a loop, with noise of its own. A node that
                draws once in a run gives what it gives in run ``step`` of a session with that
                seed. A list, beside a list of seeds, gives each row its own step.
            noise: Arrays to use in place of the draws, keyed as by ``run_and_capture``. With
                ``False`` the run has no noise, and does not count as a draw: a continuous draw
                gives its mean (its median if it has none), a discrete one its likeliest value, a
                permutation the identity, and Dropout acts as in inference.
            allow_missing_noise: Lets the streams that ``noise`` lacks draw as usual.
        """
        return self._run(
            output_names, input_feed, run_options, seed, step, noise, allow_missing_noise, False
        )[0]

    def run_and_capture(
        self,
        output_names: Sequence[str] | None,
        input_feed: Arrays,
        run_options: Any = None,
        *,
        seed: Seed | None = None,
        step: Seed | None = None,
        noise: Arrays | bool | None = None,
        allow_missing_noise: bool = False,
    ) -> tuple[list[NDArray[Any]], dict[str, NDArray[Any]]]:
        """``run``, which also returns what each random node gave.

        The keys are the streams' names. A node in a Loop or a Scan has one array for each of its
        draws: ``STREAM#0``, ``STREAM#1`` and so on. For Dropout the array is its mask.
        """
        outputs, captured = self._run(
            output_names, input_feed, run_options, seed, step, noise, allow_missing_noise, True
        )
        return outputs, dict(captured)

    def _run(
        self,
        names: Sequence[str] | None,
        feed: Arrays,
        run_options: Any,
        seed: Seed | None,
        step: Seed | None,
        noise: Arrays | bool | None,
        allow_missing_noise: bool,
        capture: bool,
    ) -> tuple[list[NDArray[Any]], list[tuple[str, NDArray[Any]]]]:
        slots = None if names is None else self._output_slots(names)
        if run_options is not None and run_options.terminate:
            raise RuntimeError("the request was stopped")
        is_switch = isinstance(noise, bool | np.bool_)
        outputs, captured, unused = self._session.run(
            [(name, array) for name, array in _items("input_feed", feed) if array is not None],
            None if seed is None else native_seed(seed),
            None if step is None else native_step(step),
            not is_switch or bool(noise),
            None if is_switch or noise is None else _items("noise", noise),
            allow_missing_noise,
            capture,
            run_options,
            None if self._profile_file else self._profile,
        )
        for stream, count in unused:
            warnings.warn(f"{count} arrays of the stream {stream!r} were not used", stacklevel=3)
        return [outputs[slot] for slot in slots] if slots else outputs, captured

    def _output_slots(self, names: Sequence[str]) -> list[int]:
        if isinstance(names, str):
            raise TypeError(f"output_names is a list, such as [{names!r}], or None")
        try:
            return [self._slots[name] for name in names]
        except KeyError as name:
            problem = f"the model has no output {name}: its outputs are {list(self._slots)}"
            raise ValueError(problem) from None

    def get_inputs(self) -> list[NodeArg]:
        """The inputs, in the file's order."""
        return [NodeArg(name, onnx_type(of), shape) for name, of, shape in self._session.inputs()]

    def get_outputs(self) -> list[NodeArg]:
        """The outputs, in the file's order."""
        return [NodeArg(name, onnx_type(of), shape) for name, of, shape in self._session.outputs()]

    def get_modelmeta(self) -> ModelMetadata:
        """The producer, the descriptions and the custom entries of the model's file."""
        return model_metadata(self._session.metadata())

    def get_providers(self) -> list[str]:
        """``["CPUExecutionProvider"]``."""
        return [CPU]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        """The one provider, which has no options."""
        return {CPU: {}}

    def set_providers(
        self,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[Any, Any]] | None = None,
    ) -> None:
        """Accepted as ONNX Runtime's. The model runs on the CPU."""
        _warn_unless_on_cpu(providers)

    def get_random_nodes(self) -> list[RandomNode]:
        """The random nodes that the outputs depend on, those in If, Loop and Scan too."""
        nodes = []
        for (stream, of, shape), law, generator, own, repeats, line in self._session.random_nodes():
            seed = None if own is None else int(own) if own.isdigit() else float(own)
            nodes.append(
                RandomNode(stream, onnx_type(of), shape, law, generator, seed, repeats, line)
            )
        return nodes

    def end_profiling(self) -> str:
        """Stop timing the nodes, write the Chrome trace, and return its path.

        As in ONNX Runtime, the path is empty unless the options had ``enable_profiling``.
        """
        if self._profile is not None and not self._profile_file:
            path = f"{self._profile_prefix}_{datetime.now():%Y-%m-%d_%H-%M-%S_%f}.json"
            self._profile.save(path)
            self._profile_file = path
        return self._profile_file

    def get_profile_table(self) -> str:
        """The time that each op and the slowest nodes have taken, under ``enable_profiling``."""
        if self._profile is None:
            raise ValueError("the session has no profile: set enable_profiling in its options")
        return self._profile.table()

    def reseed(self, seed: Seed | None = None) -> int | list[int]:
        """Start over, as a new session with this ``seed`` would, and return the seed.

        Without one, that is the seed that the system gave. It repeats the session, unless a node
        has a seed of its own.
        """
        if seed is None:
            return self._session.reseed_from_entropy()
        self._session.reseed(start := native_seed(seed))
        return start

    def save_state(self) -> str:
        """The position of the session's streams, as the JSON that ``--save-state`` writes."""
        return self._session.save_state()

    def load_state(self, state: str | bytes) -> None:
        """Continue from what ``save_state`` gave, in any process, for this model or its NNEF."""
        if isinstance(state, bytes):
            state = state.decode(json.detect_encoding(state))
        self._session.load_state(state.removeprefix("\ufeff"))


def _warn_unless_on_cpu(providers: Providers | None) -> None:
    providers = [providers] if isinstance(providers, str) else providers
    if CPU not in [given if isinstance(given, str) else given[0] for given in providers or [CPU]]:
        warnings.warn(f"the model runs on the CPU, not on {providers}", stacklevel=3)


def _items(argument: str, arrays: Any) -> list[tuple[str, ArrayLike]]:
    if not hasattr(arrays, "items"):
        raise TypeError(f"{argument} maps names to arrays, and is no {type(arrays).__name__}")
    return list(arrays.items())
