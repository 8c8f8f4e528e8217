// What torch_npu links to and the tests need no effect from.
#include <cstdio>
#include <cstdlib>

#include "stand_in.h"

#define SUCCEEDS(name) \
  ACL int32_t name() { return 0; }
#define ABSENT(name) \
  ACL void name() { std::fputs("the stand-in has no " #name "\n", stderr), std::abort(); }

// clang-format off
SUCCEEDS(MsprofRegisterCallback)
SUCCEEDS(aclInit) SUCCEEDS(aclFinalize) SUCCEEDS(aclAppLog) SUCCEEDS(aclSetCompileopt) SUCCEEDS(aclrtResetDevice)
SUCCEEDS(aclrtSetCurrentContext) SUCCEEDS(aclrtDestroyStream) SUCCEEDS(aclrtDestroyStreamForce)
SUCCEEDS(aclrtDestroyEvent) SUCCEEDS(aclrtRecordEvent) SUCCEEDS(aclrtResetEvent) SUCCEEDS(aclrtStreamWaitEvent)
SUCCEEDS(aclrtSynchronizeEvent) SUCCEEDS(aclrtSetStreamFailureMode) SUCCEEDS(aclrtSetOpWaitTimeout)
SUCCEEDS(aclrtSetOpExecuteTimeOut) SUCCEEDS(aclrtSetDeviceSatMode) SUCCEEDS(aclrtCtxSetSysParamOpt)
SUCCEEDS(aclrtSetSysParamOpt) SUCCEEDS(aclrtSetStreamOverflowSwitch) SUCCEEDS(aclrtGetLastError)
SUCCEEDS(aclrtPeekAtLastError) SUCCEEDS(aclmdlInitDump) SUCCEEDS(aclmdlFinalizeDump)

ABSENT(MsprofSysCycleTime) ABSENT(MsprofGetHashId) ABSENT(MsprofReportApi) ABSENT(MsprofReportCompactInfo)
ABSENT(MsprofReportAdditionalInfo)
ABSENT(aclCreateDataBuffer) ABSENT(aclCreateTensorDesc) ABSENT(aclDestroyDataBuffer) ABSENT(aclDestroyTensorDesc)
ABSENT(aclGetDeviceCapability) ABSENT(aclGetTensorDescDimV2) ABSENT(aclGetTensorDescFormat)
ABSENT(aclGetTensorDescNumDims) ABSENT(aclGetTensorDescType) ABSENT(aclSetTensorDescName) ABSENT(aclSetTensorFormat)
ABSENT(aclSetTensorPlaceMent) ABSENT(aclSetTensorShape) ABSENT(aclmdlSetDump) ABSENT(aclopCompileAndExecute)
ABSENT(aclopCreateAttr) ABSENT(aclopDestroyAttr) ABSENT(aclopSetAttrBool) ABSENT(aclopSetAttrDataType)
ABSENT(aclopSetAttrFloat) ABSENT(aclopSetAttrInt) ABSENT(aclopSetAttrListBool) ABSENT(aclopSetAttrListFloat)
ABSENT(aclopSetAttrListInt) ABSENT(aclopSetAttrListListInt) ABSENT(aclopSetAttrString) ABSENT(aclrtBinaryGetFunction)
ABSENT(aclrtBinaryLoadFromData) ABSENT(aclrtDeviceCanAccessPeer) ABSENT(aclrtDeviceEnablePeerAccess)
ABSENT(aclrtDeviceGetBareTgid) ABSENT(aclrtEventElapsedTime) ABSENT(aclrtFreePhysical) ABSENT(aclrtGetFunctionAddr)
ABSENT(aclrtMallocPhysical) ABSENT(aclrtMapMem) ABSENT(aclrtMemExportToShareableHandle)
ABSENT(aclrtMemImportFromShareableHandle) ABSENT(aclrtMemSetPidToShareableHandle) ABSENT(aclrtProcessReport)
ABSENT(aclrtReleaseMemAddress) ABSENT(aclrtReserveMemAddress) ABSENT(aclrtUnmapMem) ABSENT(rtDevBinaryRegister)
ABSENT(rtFunctionRegister) ABSENT(rtGetC2cCtrlAddr) ABSENT(rtKernelLaunch)
