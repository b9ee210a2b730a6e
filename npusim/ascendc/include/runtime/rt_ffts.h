// Host code includes this file of the toolkit. What is simulated of it is in acl/acl.h.
#pragma once

#include "acl/acl.h"
