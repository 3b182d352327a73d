/* The part and trade of a finding's code. */
#pragma once

#include "inventory/finding.h"

#define work_for code_find
