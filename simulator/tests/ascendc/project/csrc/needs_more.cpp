#include "hccl/hccl.h"

void needs_more() {}
