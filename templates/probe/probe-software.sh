# shellcheck shell=sh

# With no list from the profile, these are the ones that a profile may want to name.
service_states() (
    IFS='
'
    set -f
    # shellcheck disable=SC2086
    set -- ${expect_software_services-}
    [ $# -gt 0 ] || set -- nvidia-fabricmanager nvidia-persistenced nvidia-dcgm docker containerd slurmd kubelet lldpd
    timeout 10 systemctl show -p Id -p Names -p ActiveState -- "$@"
)

docker_info() {
    [ -z "${expect_software_docker_storage-}" ] || within 10 docker info
}

docker_gpus() {
    [ -z "${expect_software_docker_image-}" ] ||
        within 25 docker run --rm --pull never --network none --gpus all --entrypoint nvidia-smi \
            -- "$expect_software_docker_image" -L
}

section uname.txt uname -r
section os-release.txt cat /etc/os-release
section services.txt service_states
section modules.txt ls /sys/module
section docker-info.txt docker_info
section docker-gpus.txt docker_gpus
