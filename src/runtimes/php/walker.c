#include "runtimes/php/walk.h"

#include "php_walker.skel.h"
#include "runtimes/php/php.h"

WALKER_TYPE(php);
