# shellcheck shell=sh
# Tells which machine a system runs on.

section identity.txt identity
