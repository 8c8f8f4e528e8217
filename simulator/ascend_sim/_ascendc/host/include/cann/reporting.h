// CANN's functions for logs and errors. The words of an error become the reason for a refusal.
#pragma once

#include <stdint.h>

namespace ascend_sim::host {

// Notes why a call is refused.
void report(const char* file, int line, const char* pattern, ...);
// Notes a line of the log, which is the reason if nothing is reported.
void log(const char* pattern, ...);

}  // namespace ascend_sim::host

#define LOG_TYPES_H_
enum { OP = 63, ASCENDCKERNEL = 64 };

#define DLOG_DEBUG 0
#define DLOG_INFO 1
#define DLOG_WARN 2
#define DLOG_ERROR 3
#define DLOG_NULL 4
#define DLOG_EVENT 0x10
#define DLOG_TYPE_DEBUG 0
#define MSG_LENGTH 1024

// As on a device with its usual settings, only errors are logged.
inline int32_t AlogCheckDebugLevel(uint32_t, int32_t level) { return level == DLOG_ERROR; }
inline int32_t CheckLogLevel(int32_t, int32_t level) { return level == DLOG_ERROR; }
#define AlogRecord(module, type, level, ...) ::ascend_sim::host::log(__VA_ARGS__)

#define REPORT_INNER_ERR_MSG(code, ...) ::ascend_sim::host::report(__FILE__, __LINE__, __VA_ARGS__)
#define REPORT_INNER_ERROR REPORT_INNER_ERR_MSG
#define REPORT_CALL_ERROR REPORT_INNER_ERR_MSG

// Projects in CANN's style get these from their build, only to label their logs.
#ifndef OPS_UTILS_LOG_SUB_MOD_NAME
#define OPS_UTILS_LOG_SUB_MOD_NAME ""
#endif
#ifndef OPS_UTILS_LOG_PACKAGE_TYPE
#define OPS_UTILS_LOG_PACKAGE_TYPE ""
#endif
