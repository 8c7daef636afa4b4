// A strip is one segment of eight neighbouring bins. Strips are numbered [pair][segment][bin / 8].
//
//   means   [strip][8]
//   quanta  [strip][len + 1]  eight 16-bit upper bounds on power / mean · scale, then a row of 0

// As `Strips` in src/screen/opencl.
typedef struct {
    uint first_slot, count, fft_len, spectra, segments, len, advance, last_start;
    float level, scale;
} Strips;

typedef struct { uint pair, segment, first_bin, first_power; } Strip;

INLINE Strip locate(Strips strips, uint strip) {
    const uint per_segment = strips.fft_len / 8, first_bin = strip % per_segment * 8;
    const uint pair = strip / per_segment / strips.segments, segment = strip / per_segment % strips.segments;
    const uint start = min(segment * strips.advance, strips.last_start);
    return (Strip){pair, segment, first_bin, (pair * strips.spectra + start) * strips.fft_len + first_bin};
}
