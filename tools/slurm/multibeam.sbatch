#!/bin/sh
# Searches one recording in shards, a task of a job array for each:
#
#   sbatch --array=1-40 multibeam.sbatch 40 RECORDING FOLDER [OPTIONS OF search]
#   multibeam collect FOLDER -o OUT
#
# Given a folder of recordings, it shares out a survey instead:
#
#   sbatch --array=1-40 multibeam.sbatch 40 RECORDINGS OUT [OPTIONS OF survey]
#   multibeam survey RECORDINGS -o OUT [THE SAME OPTIONS]
#
# To finish shards that were cancelled or ran out of time, submit it again, whole or with --array=7,12.
# Each goes on from where it was saved. Add --gpus=1 to sbatch for GPUs.
#
#SBATCH --job-name=multibeam
#SBATCH --cpus-per-task=4
#SBATCH --mem=3G
#SBATCH --requeue
set -eu
if [ $# -lt 3 ] || [ -z "${SLURM_ARRAY_TASK_ID:-}" ]; then
    echo "usage: sbatch --array=1-N multibeam.sbatch N RECORDING FOLDER [OPTIONS]" >&2
    exit 2
fi
count=$1 recording=$2 folder=$3
shift 3
set -- --shard "$SLURM_ARRAY_TASK_ID/$count" --threads "${SLURM_CPUS_PER_TASK:-1}" "$@"
if [ -d "$recording" ]; then
    exec "${MULTIBEAM:-multibeam}" survey "$recording" -o "$folder" "$@"
fi
exec "${MULTIBEAM:-multibeam}" search "$recording" -o "$folder/shard-$SLURM_ARRAY_TASK_ID" "$@"
