# shellcheck shell=sh
# nvidia-smi tells of a lost GPU or a corrupt infoROM on either stream, so both are kept.
gpu_report() {
    within 30 nvidia-smi -q -x 2>&1
}

section nvidia-smi.xml gpu_report
