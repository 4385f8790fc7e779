// The *frame* in which filters work: rows and centres less a common origin, times a power of two,
// so that float32 suits data of any offset and magnitude.
#pragma once

#include "kernels/base.h"

// The same values in both precisions, unless rows are read as float64.
typedef struct {
    double *doubles;
    float *floats;
} fk_origin;

typedef struct {
    fk_origin origin;
    fk_origin code_origin; // the origin or zero, whichever lets 8-bit codes lose less
    bool mixed;            // codes stand for rotated rows and centres; only around the origin
    double scale;
    float rounding;     // relative margin for float32 arithmetic
    float floor;        // absolute margin for underflow
    const float *axes;  // d x FK_SKETCH_BYTES, or NULL until sketches are tried
    float sketch_reach; // half the side of the box that holds the sketches
} fk_frame;

// A squared float64 distance as a length in the frame, rounded up.
static inline float fk_distance_above(const fk_frame *frame, double squared) {
    return (float)sqrt(squared * frame->scale * frame->scale + frame->floor) * (1 + 0x1p-22f);
}
