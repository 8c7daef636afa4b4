// The front end of a recording's search. These kernels decide what the samples are, and do not merely screen them, so each
// gives the same bits as its twin in src/frontend. No product is fused with a sum, the host makes every table, and the
// program is built only for a device that keeps subnormal numbers and rounds quotients and roots correctly.

#pragma OPENCL FP_CONTRACT OFF

#include "front_end/channelise.cl"
#include "front_end/noise.cl"
#include "front_end/unpack.cl"
#include "front_end/whiten.cl"
