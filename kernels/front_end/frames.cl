// A subband's pieces seen as frames that overlap by half, as in src/frontend/subband_frames.rs.

#include "lib/common.cl"

// One sample times a weight and a gain. It is 0 beyond the subband's ends.
INLINE float2 weighted_sample(global const uint *pieces, FramedPieces framed, uint sample, float weight, float gain) {
    const uint piece = sample / PIECE;
    if (piece >= framed.piece_count) return 0;
    const float scale = as_float(pieces[piece * (1 + PIECE)]) * framed.gain * gain;
    return convert_float2(as_short2(pieces[sample + piece + 1])) * (scale * weight);
}
