// Ascend C for the simulator. Each family of calls has a header of its own, and a line here.
#pragma once

#include "ascendc/language.h"
#include "ascendc/pipe.h"
#include "ascendc/synchronisation.h"
#include "ascendc/system.h"
#include "ascendc/vector.h"
#include "ascendc/cube.h"
