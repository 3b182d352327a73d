#!/bin/sh
# Prints docs/findings.md, from the tables in inventory/codes/.
set -eu
cat <<'END'
# Findings

A finding has a stable code, the part concerned, what was expected and seen, and a remedy. `fail` stops a host.
`unknown` keeps an installed host out of the pool. `warn` is only shown. [Validation](validation.md) gives the
rules of the checks. [An intermittent fault](repairs.md#intermittent-faults) is quiet when the last reading did not show it.

`make docs` writes this page from `inventory/codes/`.

| Code | Result | Meaning | Remedy |
|---|---|---|---|
END
echo '#include "inventory/codes/all.def"' | cc -E -P -I. \
    -D'CODE(name, code, result, part, trade, follows, flags, meaning, remedy)=code@result@meaning@remedy@flags' - |
    awk -F@ 'NF == 5 {
        gsub(/"/, ""); gsub(/[{]host[}]/, "HOST")
        if ($2 == "FAIL" && $5 ~ /STAYS_OUT/) $3 = $3 " Once it is quiet, the host stays out."
        else if ($2 == "FAIL" && $5 ~ /IS_INTERMITTENT/) $3 = $3 " Once it is quiet, its repair stays open."
        printf "| `%s` | %s | %s | %s |\n", $1, tolower($2), $3, $4
    }'
