// The simulator's part of each operator's host library. One unit compiles sooner than several.
#include "operator/calling.cpp"
#include "operator/describing.cpp"
#include "operator/guard.cpp"
