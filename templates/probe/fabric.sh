# shellcheck shell=sh
# Reads an InfiniBand fabric through this machine's first active port. It changes nothing, and clears no counter.
section ibnetdiscover.txt timeout -k 5 240 ibnetdiscover
section sminfo.txt timeout -k 5 20 sminfo
section ibqueryerrors.txt timeout -k 5 240 ibqueryerrors --skip-sl
