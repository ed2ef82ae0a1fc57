#include "runtimes/v8/walk.h"

#include "capture/bpf/walker_program.bpf.h"
