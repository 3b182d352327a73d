# shellcheck shell=sh
# Lists the processes that compute on the host's GPUs, as lines of "PID, NAME". It follows probe-start.sh.

# Status 9 says that the driver is not loaded, and 6 that there is no device.
nvidia_processes() {
    command -v nvidia-smi >/dev/null || return 0
    nvidia_listed=$(within 30 nvidia-smi --query-compute-apps=pid,process_name --format=csv,noheader)
    case $? in
    0) echo "$nvidia_listed" ;;
    6 | 9) ;;
    *) echo "$nvidia_listed" >&2 && return 1 ;;
    esac
}

amd_processes() {
    for amd_process in /sys/class/kfd/kfd/proc/*; do
        [ -d "$amd_process" ] || continue
        echo "${amd_process##*/}, $(cat "/proc/${amd_process##*/}/comm")"
    done
}

gpu_processes() {
    amd_processes
    nvidia_processes
}

section gpu-processes.txt gpu_processes
