#!/usr/bin/env bash
# sbatch conf/launch/slurm.sh KEY=VALUE ..., with gwsweep's environment active.
# See docs/clusters.md. Not yet run under Slurm. For GPUs, add --gpus-per-node to sbatch.
#SBATCH --job-name=gwsweep
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --mem-per-cpu=4G
#SBATCH --time=04:00:00
#SBATCH --requeue
set -euo pipefail

# Other users can reach these nodes. The token travels in the environment, never as an argument.
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0

# Ray's sockets need a short path.
scratch=$(mktemp -d /tmp/gwsXXXXXX)
trap 'jobs -p | xargs -r kill; rm -rf "$scratch"' EXIT
# Without this file in its home, Ray's head asks cloud metadata addresses where it runs.
echo '{}' > "$scratch/ray_bootstrap_config.yaml"

mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
host=$(python -c 'import socket, sys; print(socket.gethostbyname(sys.argv[1]))' "${nodes[0]}")
port=$((20000 + SLURM_JOB_ID % 10000))
# Ray would count the host's cores, not the job's.
shape=(--num-cpus "$SLURM_CPUS_PER_TASK" --num-gpus "${SLURM_GPUS_ON_NODE:-0}" --block
    --resources '{"TPU": 0}' --object-store-memory 200000000 --min-worker-port 0 --max-worker-port 0)

HOME=$scratch ray start --head --node-ip-address "$host" --port "$port" --temp-dir "$scratch" \
    --include-dashboard false --disable-usage-stats "${shape[@]}" &
for _ in {1..120}; do
    [[ -e $scratch/ray_current_cluster ]] && break
    sleep 1
done
for node in "${nodes[@]:1}"; do
    srun --nodes 1 --ntasks 1 --nodelist "$node" --cpus-per-task "$SLURM_CPUS_PER_TASK" \
        ray start --address "$host:$port" "${shape[@]}" &
done

python -m experiments "$@" cluster=remote "cluster.address=$host:$port" \
    "cluster.max_actors=$((${#nodes[@]} * SLURM_CPUS_PER_TASK))" \
    "cluster.max_gpus=$((${#nodes[@]} * ${SLURM_GPUS_ON_NODE:-0}))"
