#include "python_walker.skel.h"
#include "runtimes/python/python.h"
#include "runtimes/python/walk.h"

WALKER_TYPE(python);
