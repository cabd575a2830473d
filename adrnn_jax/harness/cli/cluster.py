"""Join the processes of one run, and share out each host's GPUs among those on it."""

import json
import os
import re
import shutil
import socket
import subprocess
import threading
import time
from concurrent.futures import Future
from typing import Any

import jax
from jax._src import distributed  # no public name reaches the coordinator's store

from adrnn_jax.harness import signals
from adrnn_jax.harness.errors import Stopped, UsageError, complain

BIND = "JAX_COORDINATOR_BIND_ADDRESS"
PATIENCE = 30  # seconds that a signalled process still waits for the others to join


def _initialize(**options: Any) -> None:
    """On a thread, since the call blocks until all have joined, and Python would hear no signal."""
    joined: Future = Future()

    def call() -> None:
        try:
            jax.distributed.initialize(**options)
            joined.set_result(None)
        except Exception as error:
            joined.set_exception(error)

    jax.config.update("jax_enable_preemption_service", False)  # it would swallow SIGTERM
    threading.Thread(target=call, daemon=True).start()
    waited = 0.0
    while not joined.done():
        time.sleep(0.1)
        if (waited := waited + 0.1 * bool(signals.caught)) > PATIENCE:
            # A plain exit would wait at JAX's barrier, for processes that never came.
            os._exit(complain(Stopped("stopped before all had joined", 128 + signals.caught[0])))
    joined.result()


def _check_free(address: str) -> None:
    """JAX may crash on an address where it cannot listen."""
    host, _, port = address.rpartition(":")
    try:
        family, *_, place = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)[0]
        socket.create_server(place, family=family).close()
    except OSError as error:
        raise UsageError(
            f"--coordinator: cannot listen on {address}; give a free port and an address of this "
            f"host, or set {BIND} to one if HOST is forwarded to it"
        ) from error


def visible_gpus() -> list[str]:
    """As `CUDA_VISIBLE_DEVICES` names them. Asking JAX would claim them."""
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        return re.findall(r"(?:^|,)\s*(\w[^,\s]*)", os.environ["CUDA_VISIBLE_DEVICES"])
    if not shutil.which("nvidia-smi"):
        return []
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout
    return list(map(str, range(listing.count("GPU "))))


def own_gpus(places: list[Any], process: int, gpus: int) -> range:
    """An equal share of the GPUs that this process sees, among the processes in the same place."""
    rivals = [other for other, place in enumerate(places) if place == places[process]]
    if gpus % len(rivals):
        raise UsageError(
            f"--processes: {len(rivals)} on this host cannot share its {gpus} GPUs equally; "
            "change their number, or set CUDA_VISIBLE_DEVICES for each"
        )
    share, rank = gpus // len(rivals), rivals.index(process)
    return range(rank * share, (rank + 1) * share)


def _share_gpus(processes: int, process: int) -> None:
    # The coordinator's store, since any collective would first take every GPU.
    client: Any = distributed.global_state.client
    place = socket.gethostname(), os.environ.get("CUDA_VISIBLE_DEVICES")
    client.key_value_set(f"adrnn/place/{process}", json.dumps(place))
    places = [client.blocking_key_value_get(f"adrnn/place/{i}", 300_000) for i in range(processes)]
    chosen = "JAX_LOCAL_DEVICE_IDS" in os.environ or jax.config.values["jax_platforms"] == "cpu"
    if not chosen and (own := own_gpus(places, process, len(visible_gpus()))):
        jax.config.update("jax_cuda_visible_devices", ",".join(map(str, own)))


def join(
    coordinator: str | None,
    processes: int | None,
    process: int | None,
    detect: bool,
    heartbeat: int,
) -> None:
    """Detection may ask a cloud's metadata server, so it runs only on request."""
    options = {
        "coordinator_address": coordinator,
        "num_processes": processes,
        "process_id": process,
    }
    timeouts = {"heartbeat_timeout_seconds": heartbeat, "shutdown_timeout_seconds": heartbeat}
    if coordinator is not None:
        address = re.fullmatch(r"(.+):(\d+)", coordinator)
        if not address or not 0 < int(address[2]) < 2**16:
            raise UsageError(f"--coordinator: {coordinator} has no port; give HOST:PORT")
        # Left to itself, JAX listens on every interface.
        options["coordinator_bind_address"] = own = os.environ.get(BIND) or coordinator
        if process == 0:
            _check_free(own)
    if detect:
        try:
            _initialize(**options, **timeouts)
        except ValueError as error:
            raise UsageError(
                f"--cluster: found no Slurm job or TPU pod ({error}); leave it out, or give "
                "--coordinator, --processes and --process"
            ) from error
    elif coordinator and processes and process is not None and 0 <= process < processes:
        _initialize(**options, **timeouts, cluster_detection_method="deactivate")
        _share_gpus(processes, process)
    elif any(value is not None for value in options.values()):
        raise UsageError(
            "--coordinator: give it with --processes N and a --process from 0 to N - 1"
        )
