"""Operators that a compiler knows and dspsim does not run, each with the reason to give the user."""

_DECLARED_ONLY = "the Cadence compiler declares it, but ExecuTorch has no host kernel whose results dspsim could match"
_DECOMPOSED = f"{_DECLARED_ONLY}; export with the default decompositions, which replace it"
_OUTSIDE_INFERENCE = "dspsim does not model the operators of training"
_OTHER_DEVICE = "it moves data to or from an accelerator, which a program for a DSP does not have"
_RANDOM = "its result is random, so no simulator can match it"
_COMPLEX = "of complex arithmetic, dspsim models only torch.fft.rfft and the magnitude of its result"

REASONS = {
    "aten::chunk.out": _DECOMPOSED,
    "aten::contiguous.out": _DECOMPOSED,
    "aten::rms_norm.out": _DECOMPOSED,
    "aten::tensor_split.sections_out": _DECOMPOSED,
    "cadence::convolution.out": f"{_DECLARED_ONLY}; quantize the layer, or export with ExecuTorch 1.1 or later",
    "cadence::linalg_vector_norm.out": _DECLARED_ONLY,
    "cadence::quantized_rope_rotate_stacked_halves.out": _DECLARED_ONLY,
    "cadence::sdpa_bitwise_causal_mask_gen.out": _DECLARED_ONLY,
    "cadence::sdpa_bitwise_ring_mask_gen.out": _DECLARED_ONLY,
    "cadence::slice_scatter_": f"{_DECLARED_ONLY}; aten::slice_scatter.out computes the same into a new tensor",
    "jarvis_nn_ops::attention_mask.out": _DECLARED_ONLY,
    "aten::convolution_backward.out": _OUTSIDE_INFERENCE,
    "aten::max_pool2d_with_indices_backward.grad_input": _OUTSIDE_INFERENCE,
    "et_copy::_d2h_copy.out": _OTHER_DEVICE,
    "et_copy::_h2d_copy.out": _OTHER_DEVICE,
    "aten::rand.out": _RANDOM,
    "aten::randn.out": _RANDOM,
    "aten::_conj_physical.out": _COMPLEX,
    "aten::_fft_c2r.out": _COMPLEX,
}
