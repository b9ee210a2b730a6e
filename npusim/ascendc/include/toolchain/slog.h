// Kernels include the logging header of the toolkit, and log nothing with it.
#pragma once
