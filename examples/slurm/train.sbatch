#!/bin/sh
# A job for run-job.sh. It ends as soon as one host fails, and its log says which host wrote each line.
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=8
#SBATCH --exclusive

export TORCH_NCCL_DUMP_ON_TIMEOUT=1 TORCH_FR_BUFFER_SIZE=2000 TORCH_NCCL_TRACE_BUFFER_SIZE=2000
first=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
export first

# A fixed --node-rank keeps the ranks in the order of Slurm's hosts. --wait leaves the others time to write their dumps.
# shellcheck disable=SC2016
srun --label --wait=60 sh -c 'exec torchrun --nnodes="$SLURM_NNODES" --nproc-per-node=8 --node-rank="$SLURM_NODEID" \
    --master-addr="$first" --master-port=29500 train.py'
