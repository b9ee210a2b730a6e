// An operator's host code defines its tiling with these macros. Here they give the plain struct that its kernel sees.
#pragma once

#include <cstdint>

#include "kernel_tiling/kernel_tiling.h"

#define BEGIN_TILING_DATA_DEF(Name) struct Name {
#define TILING_DATA_FIELD_DEF(Type, name) Type name = 0;
#define TILING_DATA_FIELD_DEF_ARR(Type, length, name) Type name[length] = {};
#define TILING_DATA_FIELD_DEF_STRUCT(Type, name) Type name;
#define END_TILING_DATA_DEF \
    } \
    ;
#define REGISTER_TILING_DATA_CLASS(Operator, Name)
