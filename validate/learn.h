#pragma once

#include "validate/checks.h"
