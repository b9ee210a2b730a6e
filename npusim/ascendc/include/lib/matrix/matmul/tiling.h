// Kernels include this file of the toolkit, often without using it.
#pragma once

#include "lib/matmul_intf.h"
