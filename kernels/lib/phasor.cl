// Defines phasor(phase), which is exp(2πi · phase / 2³²) to within 1e-6.
//
// A phase is a 32-bit fraction of a turn, so it wraps round exactly. The host sets NATIVE_SINE only if it has measured
// that the device's own sine is accurate enough. Otherwise a polynomial is used.

#include "lib/common.cl"

// The product of two complex numbers.
INLINE float2 times(float2 a, float2 b) { return (float2)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }

INLINE float2 native_phasor(uint phase) {
    const float radians_from_zero = (float)as_int(phase) * (M_PI_F / 2147483648.0f);
    return (float2)(native_cos(radians_from_zero), native_sin(radians_from_zero));
}

// Uses the Taylor series over the half turn around 0. The other half turn is the negative of that.
INLINE float2 series_phasor(uint phase) {
    const float x = (float)as_int(phase << 1) * (M_PI_F / 4294967296.0f);
    const float xx = x * x;
    const float cosine = 1 + xx * (-1 / 2.f + xx * (1 / 24.f + xx * (-1 / 720.f + xx * (1 / 40320.f
                           + xx * (-1 / 3628800.f + xx * (1 / 479001600.f))))));
    const float sine = x * (1 + xx * (-1 / 6.f + xx * (1 / 120.f + xx * (-1 / 5040.f + xx * (1 / 362880.f
                              + xx * (-1 / 39916800.f))))));
    const uint sign_bit = (phase + 0x40000000u) & 0x80000000u;
    return (float2)(as_float(as_uint(cosine) ^ sign_bit), as_float(as_uint(sine) ^ sign_bit));
}

#if NATIVE_SINE
#define phasor native_phasor
#else
#define phasor series_phasor
#endif
