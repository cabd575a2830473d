#!/usr/bin/env bash
# One run on every worker of a Cloud TPU pod, from the commit that is checked out here:
#
#   experiments/tpu.sh POD ZONE --config=configs/locrnn_pf.py:paper --workdir=gs://BUCKET/run
#
# The workers need Python 3.11 or newer (PYTHON names it), and leave to write to the bucket. The run
# outlives this script, and logs to adrnn.log on each worker. After a preemption, run it again.
set -euo pipefail
if [ $# -lt 3 ] || [[ " ${*:3}" != *--workdir[=\ ]gs://* ]]; then
  echo "usage: $0 POD ZONE --config=CONFIG --workdir=gs://BUCKET/FOLDER [FLAG...]" >&2
  exit 2
fi
pod=$1 workers=(--zone="$2" --worker=all)
shift 2

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
git -C "$(dirname "$0")/.." archive --prefix=adrnn-jax/ --output="$scratch/adrnn-jax.tar" HEAD
gcloud compute tpus tpu-vm scp "$scratch/adrnn-jax.tar" "$pod": "${workers[@]}"

# All install before any starts, or a quick worker would give up on a slow one.
gcloud compute tpus tpu-vm ssh "$pod" "${workers[@]}" --command="
  tar -xf adrnn-jax.tar && cd adrnn-jax && $(printf %q "${PYTHON:-python3}") -m venv .venv &&
  .venv/bin/pip install --quiet -e '.[tpu,gcs]'"
gcloud compute tpus tpu-vm ssh "$pod" "${workers[@]}" --command="
  cd adrnn-jax || exit
  nohup .venv/bin/python experiments/run.py --cluster $(printf '%q ' "$@") \
    < /dev/null >> ../adrnn.log 2>&1 &"
