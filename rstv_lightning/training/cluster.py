"""Starting a job's ranks. They stay together through all its stages, so that the work between fits is shared too."""

import os
import socket
from collections.abc import Callable, Mapping
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

import torch
from pytorch_lightning.strategies import DDPStrategy
from torch import distributed

from rstv_lightning.errors import InputError
from rstv_lightning.training.trainers import make_trainer

PATIENCE = timedelta(days=2)  # a rank may wait for another job to train a stage that they share
MEETING_PLACE = "RSTV_RENDEZVOUS_FILE"


def run_on_ranks(work: Callable[[torch.device], None], arguments: Mapping[str, Any], name: str) -> None:
    """Call `work` with its device on every rank. `name` tells this job from others under the same launcher."""
    strategy = make_trainer(arguments).strategy
    if not isinstance(strategy, DDPStrategy) or not strategy.cluster_environment or not strategy.launcher:
        return work(strategy.root_device)
    environment = strategy.cluster_environment

    def join() -> None:
        strategy.set_world_ranks()
        device = strategy.root_device
        rank = environment.global_rank()
        size = environment.world_size()
        if device.type == "cuda":
            torch.cuda.set_device(device)
        if MEETING_PLACE in os.environ:
            store: distributed.Store = distributed.FileStore(os.environ[MEETING_PLACE], size)
        else:
            os.environ.update(MASTER_ADDR=environment.main_address, MASTER_PORT=str(environment.main_port))
            store = next(distributed.rendezvous("env://", rank, size))[0]
        backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
        # torchrun keeps one store for all jobs of a sweep.
        store = distributed.PrefixStore(f"{name}-{os.environ.get('TORCHELASTIC_RESTART_COUNT')}", store)
        distributed.init_process_group(backend, timeout=PATIENCE, world_size=size, rank=rank, store=store)
        work(device)
        distributed.barrier()
        distributed.destroy_process_group()

    with TemporaryDirectory() as folder:
        if strategy.num_nodes == 1:  # nothing need listen to the network
            loopback = next((name for _, name in socket.if_nameindex() if name in ("lo", "lo0")), None)
            os.environ.update(
                {"GLOO_SOCKET_IFNAME": os.environ.get("GLOO_SOCKET_IFNAME", loopback)} if loopback else {}
            )
            if not environment.creates_processes_externally:
                os.environ[MEETING_PLACE] = str(Path(folder) / "ranks")
        try:
            environment.validate_settings(strategy.num_processes, strategy.num_nodes)
        except ValueError as error:
            raise InputError(f"trainer: {error}") from None
        cast(Any, strategy.launcher).launch(join)
