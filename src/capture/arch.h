/* What is known of this CPU's stacks, to BPF and user space alike. */
#pragma once

/* A compiler for BPF does not know the CPU, so the build tells it. */
#if defined(__aarch64__) || defined(BPF_FOR_AARCH64)
#define ARCH_ARM64 1
#include "capture/arch_arm64.h"
#else
#define ARCH_ARM64 0
#include "capture/arch_x86_64.h"
#endif
