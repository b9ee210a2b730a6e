// Kernels include this file of the toolkit. What is simulated of it is in kernel_operator.h.
#pragma once

#include "kernel_operator.h"
