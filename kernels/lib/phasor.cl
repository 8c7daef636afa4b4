// exp(2πi · phase / 2³²), to within 1e-6.

#include "lib/common.cl"

INLINE float2 native_phasor(uint phase) {
    const float angle = (float)as_int(phase) * (M_PI_F / 2147483648.0f);
    return (float2)(native_cos(angle), native_sin(angle));
}

// Taylor series over the half turn around 0; the other half is its negative.
INLINE float2 series_phasor(uint phase) {
    const float x = (float)as_int(phase << 1) * (M_PI_F / 4294967296.0f), xx = x * x;
    const float c = 1 + xx * (-1 / 2.f + xx * (1 / 24.f + xx * (-1 / 720.f + xx * (1 / 40320.f
                      + xx * (-1 / 3628800.f + xx * (1 / 479001600.f))))));
    const float s = x * (1 + xx * (-1 / 6.f + xx * (1 / 120.f + xx * (-1 / 5040.f + xx * (1 / 362880.f
                           + xx * (-1 / 39916800.f))))));
    const uint flip = (phase + 0x40000000u) & 0x80000000u;
    return (float2)(as_float(as_uint(c) ^ flip), as_float(as_uint(s) ^ flip));
}

#if NATIVE_SINE
#define phasor native_phasor
#else
#define phasor series_phasor
#endif
