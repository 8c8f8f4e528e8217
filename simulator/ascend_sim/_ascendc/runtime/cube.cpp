// The cube core's calls compile as one unit, because most of the time goes into the headers that they share.
#include "cube/call.cpp"
#include "cube/conversion.cpp"
#include "cube/copies.cpp"
#include "cube/fixpipe.cpp"
#include "cube/load.cpp"
#include "cube/load_3d.cpp"
#include "cube/mmad.cpp"
#include "cube/product.cpp"
