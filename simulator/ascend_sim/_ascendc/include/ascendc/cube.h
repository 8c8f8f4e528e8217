// Everything that a cube core can do: loads into L0, Mmad, and the copies of its result.
//
// A vector core skips these calls, as it does on a device. As in data_copy.h, the fields of the parameters are wider
// here than on the chip, so that a value that the chip would cut short is reported.
#pragma once

#include "cube_copy.h"
#include "cube_fixpipe.h"
#include "cube_intrinsics.h"
#include "cube_load.h"
#include "cube_load_3d.h"
#include "cube_mmad.h"
#include "cube_other_forms.h"
