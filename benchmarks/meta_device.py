"""What training would ask of a GPU, traced on the `meta` device, whose tensors have shapes and no values."""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from copy import copy, deepcopy
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import torch
from pytorch_lightning import Callback
from pytorch_lightning.accelerators import CPUAccelerator
from pytorch_lightning.loggers import CSVLogger
from pytorch_lightning.strategies import SingleDeviceStrategy
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from rstv_lightning.ready.stored import StoredNetwork
from rstv_lightning.training.context import Context
from rstv_lightning.training.job import fit_parts
from rstv_lightning.training.ready_tuning.fitting import _Tuning
from rstv_lightning.training.stage import Stage
from rstv_lightning.training.trainers import make_trainer

META = torch.device("meta")
FREE = ("empty", "empty_like", "empty_strided", "new_empty", "_unsafe_view")  # beside views, these launch nothing
INDEXING = ("index", "index_put", "index_put_", "_index_put_impl_")


@dataclass
class Trace:
    launches: int = 0  # operations on the device, copies included
    files: int = 0  # that were opened
    waits: list[str] = field(default_factory=list)  # operations in which a GPU's host would wait for it
    faults: list[str] = field(default_factory=list)  # ... that CUDA or Apple's MPS would refuse


class _Operations(TorchDispatchMode):
    """Values that are read from the device are made up."""

    def __init__(self, trace: Trace) -> None:
        super().__init__()
        self.trace = trace

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = operation.overloadpacket.__name__
        taken = [value for value in tree_leaves((args, kwargs)) if isinstance(value, Tensor)]
        if not any(own.is_meta for own in taken) and kwargs.get("device") != META:
            return operation(*args, **kwargs)
        self.trace.launches += not operation.is_view and name not in FREE
        if (answer := self._read(name, args, kwargs)) is not None:
            self.trace.waits.append(f"{name} reads from the device")
            return answer
        if any(own.is_cpu and (own.ndim or name == "_to_copy") for own in taken):
            if name not in ("_to_copy", "copy_", *INDEXING):
                self.trace.faults.append(f"{name} mixes devices")
            elif not kwargs.get("non_blocking") and not (name == "copy_" and any(args[2:])):
                self.trace.waits.append(f"{name} copies from the host")
        if name in INDEXING and any(own is not None and own.dtype == torch.bool for own in args[1]):
            self.trace.waits.append(f"{name} takes a mask")
        result = operation(*args, **kwargs)
        made = [value for value in tree_leaves(result) if isinstance(value, Tensor) and value.is_meta]
        if "pdist" in name or any(own.dtype == torch.float64 for own in made):
            self.trace.faults.append(f"{name} does not exist on MPS")
        return result

    @staticmethod
    def _read(name: str, args: Any, kwargs: Any) -> Any:
        if name == "_local_scalar_dense":
            return torch.ones((), dtype=args[0].dtype).item()
        if name == "_to_copy" and args[0].is_meta and kwargs.get("device", META) != META:
            return torch.zeros(args[0].shape, dtype=kwargs.get("dtype") or args[0].dtype)
        return args[0] if name == "copy_" and args[0].is_cpu else None


class _Literals(TorchFunctionMode):
    """Python's numbers reach a device by a copy that is no operation."""

    def __init__(self, trace: Trace) -> None:
        super().__init__()
        self.trace = trace

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **kwargs or {})
        name = getattr(function, "__name__", "")
        literal = name in ("tensor", "as_tensor", "new_tensor") and not isinstance(args[-1], Tensor)
        if name == "__getitem__":
            literal = any(isinstance(own, list) for own in (args[1] if isinstance(args[1], tuple) else [args[1]]))
        if literal and result.is_meta:
            self.trace.waits.append(f"{name} copies a list from the host")
        return result


_active: list[Trace] = []


def _count_files(event: str, arguments: Any) -> None:
    if event == "open" and _active and not str(arguments[0]).endswith((".py", ".pyc")):
        _active[-1].files += 1


sys.addaudithook(_count_files)


@contextmanager
def traced() -> Iterator[Trace]:
    """Of this thread alone. Others may wait, and read zeros."""
    trace = Trace()
    tolist = Tensor.tolist

    def read(values: Tensor) -> Any:
        if values.is_meta and not torch._C._len_torch_dispatch_stack():
            values = torch.zeros(values.shape)
        return tolist(values.cpu())

    _active.append(trace)
    try:
        with patch.object(Tensor, "tolist", read), _Literals(trace), _Operations(trace):
            yield trace
    finally:
        _active.pop()


class _Meta(CPUAccelerator):
    def setup_device(self, device: torch.device) -> None:
        pass


class _Epoch(Callback):
    """Keeps what is traced during an epoch, but for what the first step's network and Lightning's metrics set up."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.kept = Trace()

    def on_train_epoch_start(self, *args: Any) -> None:
        self.trace.launches = self.trace.files = 0
        self.trace.waits.clear()

    def on_train_batch_start(self, *args: Any) -> None:
        self.before = deepcopy(self.trace)

    def on_train_batch_end(self, trainer: Any, *args: Any) -> None:
        if trainer.global_step == 1:
            self.trace.waits = self.before.waits
            self.trace.files = self.before.files

    def on_train_epoch_end(self, *args: Any) -> None:
        self.kept = deepcopy(self.trace)


def trace_stage(stage: Stage, data: Any, steps: int, logging_steps: int, **more: Any) -> Trace:
    """An epoch of so many steps under Lightning, with loading, the optimiser and logging. `more` is for the Trainer."""
    data.prepare_data()
    data = copy(data)
    data.schedule = data.schedule.model_copy(update={"min_epoch_steps": steps, "max_epoch_steps": steps})
    if hasattr(data, "model"):
        data.model = deepcopy(data.model).to(META)
    stage = deepcopy(stage).to(META)
    strategy = SingleDeviceStrategy(META, _Meta())
    arguments = {"strategy": strategy, "max_epochs": 1, "limit_val_batches": 0, "log_every_n_steps": logging_steps}
    with (
        TemporaryDirectory() as folder,
        patch("torch.optim.adam._device_dtype_check_for_fused"),
        patch("torch.autocast", lambda *args, **kwargs: nullcontext()),  # which does not know this device
        warnings.catch_warnings(action="ignore"),  # which the made-up values set off
        traced() as trace,
    ):
        trainer: Any = make_trainer(arguments | more | {"enable_progress_bar": False}, stage, CSVLogger(Path(folder)))
        trainer.callbacks = [epoch := _Epoch(trace)]
        trainer.fit(stage, datamodule=data)
    return epoch.kept


def for_each_stage(context: Context, visit: Callable[[Stage, Any], object]) -> None:
    """Fit a model's parts, with `visit` of each network's stage and data in place of its training."""
    # A ready model's deeper layers are tried only if its heads improved, and are posed again only if they changed.
    falling = count(-1, -1)
    with (
        patch("rstv_lightning.training.context.fit", lambda stage, data, *others: visit(stage, data)),
        patch.object(_Tuning, "_crop_error", lambda *arguments: next(falling)),
        patch.object(StoredNetwork, "changed_to", lambda network, weights: network),
    ):
        fit_parts(context)
