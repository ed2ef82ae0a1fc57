#include "ruby_walker.skel.h"
#include "runtimes/ruby/ruby.h"
#include "runtimes/ruby/walk.h"

WALKER_TYPE(ruby);
