// SPDX-License-Identifier: MIT OR GPL-2.0
#include "runtimes/python/walk.h"

#include "capture/bpf/walker_program.bpf.h"
