"""The one step that runs Python code."""

from libc.stdint cimport uint8_t

from dspsim.kernels._kernel cimport Step


cdef class CallbackStep(Step):
    """Copies what `compute(inputs)` returns to the `outputs`, on the thread that runs the plan.

    It keeps the `results` of its last run, or the `exception` with which that failed.
    """

    cdef object compute, inputs, outputs
    cdef readonly object results, exception

    def __init__(self, compute, inputs, outputs):
        self.compute, self.inputs, self.outputs = compute, inputs, outputs
        self.results = ()
        self.path = "python"

    cdef int run(self, Py_ssize_t first, Py_ssize_t last, uint8_t* scratch) noexcept nogil:
        with gil:
            self.exception = None
            try:
                self.results = self.compute(self.inputs)
                for output, result in zip(self.outputs, self.results):
                    output[...] = result
            except BaseException as exception:
                self.exception = exception
                return 1
        return 0
