#!/usr/bin/env bash
# One run on a Slurm cluster, which saves ahead of the time limit and then queues itself again:
#
#   sbatch experiments/slurm.sh --config=configs/locrnn_pf.py:paper --workdir=/shared/run
#
# Submit it from the checkout, with its environment active. Flags to sbatch replace the lines below.
# Keep as many tasks as GPUs on a node: JAX gives each process the GPU of its local rank.
#SBATCH --job-name=adrnn
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --time=04:00:00
#SBATCH --signal=TERM@300
#SBATCH --requeue
#SBATCH --open-mode=append

# Some versions of srun do not inherit the number of CPUs.
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" python experiments/run.py --cluster "$@"
status=$?
# The processes got SIGTERM, and saved. After scancel, this script has had the signal too.
if [ "$status" -eq 143 ]; then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
