#!/bin/bash
# One league on 8 GPUs of two machines. Submit it from a checkout that both can see:
#   uv sync --extra cuda && sbatch docs/slurm.sbatch
# Its requeueing has been tried with Slurm 22.05 on one machine, but never on GPUs or a cluster.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --time=12:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

# Slurm does not requeue a job at its time limit, so this script does. It gets USR1 two minutes
# before the limit, and has Slurm send TERM to the trainers, which save and exit with status 130.
# The signal must not go to srun itself, which would kill them at once.
warned=false cancelled=false
trap 'warned=true; scancel --signal=TERM "$SLURM_JOB_ID"' USR1
trap 'cancelled=true' TERM

# Under Slurm, JAX gives each task one GPU. The first task to exit must not end those that are
# still saving, so they get 100 seconds. srun is in the background so that a trap can run meanwhile.
srun --kill-on-bad-exit=0 --wait=100 .venv/bin/python experiments/self_play.py \
    --flagfile=ministar_accelerator --coordinator=auto &
step=$!

# A signal ends `wait` early. Once srun is gone, `wait` gives its status.
while kill -0 "$step" 2>/dev/null; do wait "$step"; done
wait "$step"
status=$?

if $warned && ! $cancelled && [ "$status" = 130 ]; then
    exec scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
