#include "runtimes/php/walk.h"

#include "capture/bpf/walker_program.bpf.h"
