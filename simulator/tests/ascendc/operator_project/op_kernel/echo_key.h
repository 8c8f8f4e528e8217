#pragma once

#include "ascendc/host_api/tiling/template_argument.h"

ASCENDC_TPL_ARGS_DECL(EchoAll, ASCENDC_TPL_BOOL_DECL(kHasBias, 0, 1),
                      ASCENDC_TPL_UINT_DECL(kWidth, ASCENDC_TPL_4_BW, ASCENDC_TPL_UI_MIX, 1, 2, 4, 64));

ASCENDC_TPL_SEL(ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_BOOL_SEL(kHasBias, 0),
                                     ASCENDC_TPL_UINT_SEL(kWidth, ASCENDC_TPL_UI_RANGE, 1, 2, 3)),
                ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_BOOL_SEL(kHasBias, 1),
                                     ASCENDC_TPL_UINT_SEL(kWidth, ASCENDC_TPL_UI_LIST, 64),
                                     ASCENDC_TPL_KERNEL_TYPE_SEL(ASCENDC_TPL_MIX_AIC_1_2)));
