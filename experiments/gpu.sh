#!/usr/bin/env bash
# All that a GPU should show, as one command: experiments/gpu.sh [FOLDER]
#
# It needs the extras cuda, dev and benchmark, and uses the first GPU.
set -euo pipefail
cd "$(dirname "$0")/.."
out=${1:-runs/gpu}
export CUDA_VISIBLE_DEVICES=${CUDA_VISIBLE_DEVICES:-0} XLA_PYTHON_CLIENT_PREALLOCATE=false
python -c 'import jax; assert jax.default_backend() == "gpu", "JAX finds no GPU"'
mkdir -p "$out"

pytest tests/adrnn_jax/{cells,halting,layers} tests/clrs_stack

# A whole run, which is stopped at its first checkpoint and then resumed.
train=(python experiments/run.py --config=configs/locrnn_pf.py --workdir="$out/run")
"${train[@]}" --config.run.save_every=10 &
until [ -f "$out/run/model/model.json" ] || ! kill -0 $!; do sleep 1; done
kill -TERM $! || true
wait $! || [ $? -eq 143 ]
"${train[@]}"

python experiments/benchmark.py --json | tee "$out/benchmark.json"
