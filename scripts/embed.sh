#!/bin/sh
# Prints a C file that holds the named files as the built-in templates.
set -eu
echo '#include "base/template.h"'
echo 'const BuiltInTemplate built_in_templates[] = {'
for file; do
    echo "{\"${file##*/}\", (const unsigned char[]){"
    od -An -v -tu1 "$file" | sed 's/[0-9][0-9]*/&,/g'
    echo '0}},'
done
echo '{NULL, NULL}};'
