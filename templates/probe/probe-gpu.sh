# shellcheck shell=sh
section nvidia-smi.xml within 30 nvidia-smi -q -x
