# shellcheck shell=sh
# Tells which machine a system runs on, and what cloud-init was given at its install.

section identity.txt identity
section instance.txt cat /var/lib/cloud/data/instance-id
section user-data.txt cat /var/lib/cloud/instance/user-data.txt
