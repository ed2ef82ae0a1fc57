#include "runtimes/v8/walk.h"

#include "runtimes/v8/v8.h"
#include "v8_walker.skel.h"

WALKER_TYPE(v8);
