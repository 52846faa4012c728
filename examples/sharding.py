"""Split the soil's columns over devices, with gradients. The generated code knows nothing of it.

python examples/sharding.py                  four CPU devices in one process
python examples/sharding.py --processes 2    two processes on this machine, with two devices each
"""

import argparse
import re
import socket
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from soil_model import LAYERS, simulate, translated, weather

COLLECTIVES = re.compile(r"\b(all-reduce|all-gather|all-to-all|collective-permute|reduce-scatter)(?:-start)?\(")


def compare(options):
    model = translated(options.output / "soil_jax").Model().soil_init(nlayers=LAYERS).model
    inputs = weather(options.columns, options.steps)
    k_sat = float(model.soil_hydraulics.k_sat)

    @jax.jit
    def forward(k_sat, start, forcing):
        return simulate(model.replace(soil_hydraulics={"k_sat": k_sat}), start, forcing)[1]

    gradient = jax.jit(jax.grad(lambda *arguments: forward(*arguments).mean(), argnums=(0, 1)))

    # Columns are the last axis. Each process places the columns of its own devices.
    by_column = NamedSharding(Mesh(jax.devices(), "columns"), PartitionSpec(None, "columns"))
    sharded = jax.tree.map(lambda a: jax.make_array_from_callback(a.shape, by_column, a.__getitem__), inputs)

    def difference(whole, split):
        worst = max(np.abs(np.asarray(whole)[part.index] - part.data).max() for part in split.addressable_shards)
        return worst / np.abs(whole).max()

    alone, together = ((forward(k_sat, *given), *gradient(k_sat, *given)) for given in (inputs, sharded))
    differences = list(map(difference, alone, together))
    programs = (function.lower(k_sat, *sharded).compile().as_text() for function in (forward, gradient))
    sent = [", ".join(sorted(set(COLLECTIVES.findall(program)))) or "none" for program in programs]
    if jax.process_index() == 0:
        print(f"{options.columns} columns on {jax.device_count()} devices in {jax.process_count()} process(es)")
        for name, size in zip(("drainage", "gradient by k_sat", "gradient by theta"), differences, strict=True):
            print(f"{name} differs from one device's by {size:.1e}")
        print(f"communication: forward {sent[0]}; gradient {sent[1]}")
    return int(not max(differences) < 1e-12)


def launch(options):
    """What mpirun or srun does on a cluster, where `jax.distributed.initialize()` needs no arguments."""
    translated(options.output / "soil_jax")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    command = [sys.executable, *sys.argv, "--coordinator", address, "--rank"]
    workers = [subprocess.Popen([*command, str(rank)]) for rank in range(options.processes)]
    return int(any([worker.wait() for worker in workers]))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--columns", type=int, default=4096, help="a multiple of --devices")
    parser.add_argument("--steps", type=int, default=48)
    parser.add_argument("--devices", type=int, default=4, help="CPU devices in all; GPUs are used where JAX sees them")
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--output", type=Path, default=Path("build/sharding"))
    parser.add_argument("--coordinator", help=argparse.SUPPRESS)
    parser.add_argument("--rank", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.columns % options.devices or options.devices % options.processes:
        parser.error("--columns must be a multiple of --devices, and that of --processes")
    if options.processes > 1 and options.rank is None:
        return launch(options)
    jax.config.update("jax_num_cpu_devices", options.devices // options.processes)
    if options.processes > 1:
        address = options.coordinator
        jax.distributed.initialize(address, options.processes, options.rank, coordinator_bind_address=address)
    return compare(options)


if __name__ == "__main__":
    sys.exit(main())
