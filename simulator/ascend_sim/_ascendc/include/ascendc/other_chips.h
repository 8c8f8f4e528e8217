// Names that libraries such as catlass mention in code for other chips. They compile here, but a call is inconclusive.
#pragma once

#include "cube_fixpipe.h"

namespace AscendC {}  // namespace AscendC
