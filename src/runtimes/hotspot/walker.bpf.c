#include "runtimes/hotspot/walk.h"

#include "capture/bpf/walker_program.bpf.h"
