#include "runtimes/ruby/walk.h"

#include "capture/bpf/walker_program.bpf.h"
