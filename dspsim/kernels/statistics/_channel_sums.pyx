"""The sums of channel_sums.h, over two batches of tensors."""

from libc.stdint cimport uint8_t


cdef extern from "channel_sums.h" nogil:
    ctypedef struct summed_tensor:
        const uint8_t* data
        Py_ssize_t sample_stride, row_stride
        int kind
        float scale, zero

    ctypedef struct sum_job:
        summed_tensor ours, theirs
        Py_ssize_t samples, rows, channels
        float lowest, highest
        const float* pivots
        double* sums

    void sum_channels(const sum_job* job, int vector_bits)


cdef summed_tensor summed(const uint8_t[:, :, :] data, int kind, float scale, float zero):
    return summed_tensor(&data[0, 0, 0], data.strides[0], data.strides[1], kind, scale, zero)


def add_sums(ours, theirs, limits, const float[::1] pivots, double[:, ::1] sums, int vector_bits):
    """Each side is its data, kind, scale and zero point. The data is [samples, rows, bytes], with dense rows."""
    cdef sum_job job
    job.ours = summed(ours[0], ours[1], ours[2], ours[3])
    job.theirs = summed(theirs[0], theirs[1], theirs[2], theirs[3])
    job.samples, job.rows, job.channels = ours[0].shape[0], ours[0].shape[1], pivots.shape[0]
    job.lowest, job.highest = limits
    job.pivots, job.sums = &pivots[0], &sums[0, 0]
    with nogil:
        sum_channels(&job, vector_bits)
