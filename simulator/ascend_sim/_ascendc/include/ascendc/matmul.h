// The names of the Matmul library that kernels use even if they multiply with Mmad.
#pragma once

#include "kernel_operator.h"

namespace matmul {}
