#include "runtimes/hotspot/walk.h"

#include "hotspot_walker.skel.h"
#include "runtimes/hotspot/jvm.h"

WALKER_TYPE(hotspot);
