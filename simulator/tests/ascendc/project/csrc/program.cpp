#include <cstring>

#include "acl/acl_prof.h"

int main(int, char* argv[]) {
  aclprofStr2Id(argv[0]);
  if (aclprofRangePushEx(nullptr) != ACL_SUCCESS || aclprofRangePop() != ACL_SUCCESS) return -1;
  return std::strlen(argv[0]);
}
