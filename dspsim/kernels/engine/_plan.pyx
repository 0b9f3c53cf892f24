"""The loop that runs steps without the GIL, and the short way into it for a repeated call."""

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_IsContiguous, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.ref cimport PyObject
from libc.stdint cimport uint8_t
from libc.string cimport memcpy
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

from dspsim.kernels._kernel cimport MAX_DIMS, Step

import numpy


cdef extern from "<time.h>":  # posix.time leaves it to Python.h, which from 3.13 on does not include it
    pass

cdef extern from "engine/pool.h" nogil:
    enum: POOL_MAX_THREADS
    ctypedef void (*pool_task)(void*, Py_ssize_t, int) noexcept nogil
    void pool_run(int threads, pool_task task, void* context, Py_ssize_t chunks)

MAX_THREADS = POOL_MAX_THREADS

cdef double THREAD_CYCLES = 6e3  # less than this for each thread costs more in traffic between cores than it saves
cdef double CHUNK_CYCLES = 1e5  # what a thread takes at a time from a large step
cdef double PAUSE_CYCLES = 2e8  # between two looks at pending signals
cdef double SURE_CYCLES = 3e5  # steps this long, on average, gain from threads on any host
cdef double LEAST_GAIN = 0.9  # threads must take less than this share of the time alone, or they are not worth a core
cdef object ndarray = numpy.ndarray

cdef enum:
    SHARED_TRIALS = 12  # the first few only wake the workers
    TRIALS = SHARED_TRIALS + 4
    RACE_PERIOD = 500

cdef struct Job:
    PyObject* step
    Py_ssize_t first, parts, chunks, scratch_stride
    uint8_t* scratch
    int status


cdef void run_chunk(void* context, Py_ssize_t chunk, int worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t first = job.first + job.parts * chunk // job.chunks
    cdef Py_ssize_t last = job.first + job.parts * (chunk + 1) // job.chunks
    if (<Step>job.step).run(first, last, job.scratch + worker * job.scratch_stride):
        job.status = 1


cdef double seconds_now() noexcept nogil:
    cdef timespec now
    clock_gettime(CLOCK_MONOTONIC, &now)
    return now.tv_sec + now.tv_nsec * 1e-9


cdef class Race:
    """Finds out whether threads pay, by timing a few runs with them and a few without, at the start of each period.

    For short steps that depends on how far apart the cores are and on what else they do, which no estimate can know.
    """

    cdef int turn
    cdef double fastest[2]  # alone, and shared

    cpdef bint shares(self) noexcept:
        """Whether the next run should use threads."""
        if self.turn < TRIALS:
            return self.turn < SHARED_TRIALS
        return self.fastest[1] < LEAST_GAIN * self.fastest[0]

    cpdef void record(self, double seconds) noexcept:
        """The time of the run that `shares` was asked about."""
        cdef bint shared = self.shares()
        if self.turn < TRIALS and (self.turn in (0, SHARED_TRIALS) or seconds < self.fastest[shared]):
            self.fastest[shared] = seconds
        self.turn = (self.turn + 1) % RACE_PERIOD


cdef class Plan:
    """Steps to run in order. `scratch` has an equal share for each thread, a multiple of 64 bytes."""

    cdef readonly tuple steps
    cdef PyObject** borrowed
    cdef Py_ssize_t count, scratch_stride
    cdef uint8_t[::1] scratch
    cdef int threads
    cdef Race race

    def __init__(self, steps, uint8_t[::1] scratch, int threads):
        cdef Step step
        cdef double cycles = 0
        self.steps = tuple(steps)
        self.scratch = scratch
        self.scratch_stride = scratch.shape[0] // threads
        self.threads = threads
        self.borrowed = <PyObject**>PyMem_Malloc(len(self.steps) * sizeof(PyObject*))
        if not self.borrowed:
            raise MemoryError
        for step in self.steps:
            assert step.scratch_bytes <= self.scratch_stride
            self.borrowed[self.count] = <PyObject*>step
            self.count += 1
            cycles += step.cycles
        if threads > 1 and 2 * THREAD_CYCLES <= cycles < SURE_CYCLES * self.count:
            self.race = Race()

    def __dealloc__(self):
        PyMem_Free(self.borrowed)

    cpdef Py_ssize_t run(self) except -2:
        """Returns the index of the step that failed, or -1."""
        return self.run_raced(NULL)

    def run_timed(self, double[::1] seconds):
        """As `run`, and adds each step's time to its element of `seconds`."""
        assert seconds.shape[0] > self.count
        return self.run_raced(&seconds[0])

    cdef Py_ssize_t run_raced(self, double* seconds) except -2:
        cdef Py_ssize_t failed
        cdef int threads = self.threads if self.race is None or self.race.shares() else 1
        cdef double start = 0 if self.race is None else seconds_now()
        with nogil:
            failed = self.run_steps(threads, seconds)
        if self.race is not None:
            self.race.record(seconds_now() - start)
        return failed

    cdef Py_ssize_t run_steps(self, int threads, double* seconds) except -2 nogil:
        cdef Py_ssize_t index, first, parts, stride
        cdef double cycles, since_pause = 0, start = 0
        cdef PyObject* step
        for index in range(self.count):
            step = self.borrowed[index]
            parts = stride = (<Step>step).parts
            cycles = (<Step>step).cycles
            if cycles > PAUSE_CYCLES * threads:
                stride = (1 + <Py_ssize_t>(parts * (PAUSE_CYCLES / cycles))) * threads
                cycles *= <double>stride / parts
            if seconds:
                start = seconds_now()
            first = 0
            while first < parts:
                if self.run_parts(step, first, min(stride, parts - first), cycles, threads):
                    return index
                first += stride
                since_pause += cycles
                if since_pause > PAUSE_CYCLES:
                    since_pause = 0
                    with gil:
                        PyErr_CheckSignals()
            if seconds:
                seconds[index] += seconds_now() - start
        return -1

    cdef int run_parts(
        self, PyObject* step, Py_ssize_t first, Py_ssize_t parts, double cycles, int threads
    ) noexcept nogil:
        if threads > 1:
            threads = <int>min(<double>threads, cycles / THREAD_CYCLES, <double>parts)
        if threads < 2:
            return (<Step>step).run(first, first + parts, &self.scratch[0])
        cdef Py_ssize_t rounds = <Py_ssize_t>min(1 + cycles / (CHUNK_CYCLES * threads), 8.0)
        cdef Job job = Job(step, first, parts, min(parts, rounds * threads), self.scratch_stride, &self.scratch[0], 0)
        pool_run(threads, run_chunk, &job, job.chunks)
        return job.status


cdef class Inlet:
    """Where one contiguous input goes. `reorder` then takes it from there to a tensor of another dim order."""

    cdef uint8_t[::1] memory
    cdef Plan reorder
    cdef object dtype
    cdef int rank
    cdef Py_ssize_t shape[MAX_DIMS]

    def __init__(self, uint8_t[::1] memory, dtype, shape, Plan reorder=None):
        self.memory = memory
        self.reorder = reorder
        self.dtype = dtype
        self.rank = len(shape)
        for dim, size in enumerate(shape):
            self.shape[dim] = size

    cdef bint take(self, object array) except -1:
        cdef Py_buffer view
        cdef bint fits
        cdef int dim
        if type(array) is not ndarray or (array.dtype is not self.dtype and array.dtype != self.dtype):
            return False
        PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
        fits = view.ndim == self.rank and PyBuffer_IsContiguous(&view, b"C")
        for dim in range(self.rank if fits else 0):
            fits &= view.shape[dim] == self.shape[dim]
        if fits:
            memcpy(&self.memory[0], view.buf, view.len)
        PyBuffer_Release(&view)
        if fits and self.reorder is not None:
            self.reorder.run()
        return fits


cdef class Shortcut:
    """A whole call of a method that has one segment, for inputs that need no conversion.

    Each of `results` makes one output. `fail` raises the error for the index of a failed step.
    """

    cdef Plan plan
    cdef tuple inlets, results
    cdef object fail

    def __init__(self, Plan plan, inlets, results, fail):
        self.plan = plan
        self.inlets = tuple(inlets)
        self.results = tuple(results)
        self.fail = fail

    def execute(self, inputs):
        """Returns None, and runs nothing, if the inputs are not exactly those that the plan was made for."""
        cdef Py_ssize_t index
        if (type(inputs) is not list and type(inputs) is not tuple) or len(inputs) != len(self.inlets):
            return None
        for index in range(len(self.inlets)):
            if not (<Inlet>self.inlets[index]).take(inputs[index]):
                return None
        index = self.plan.run()
        if index >= 0:
            self.fail(index)
        return [result() for result in self.results]
