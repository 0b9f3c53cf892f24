"""The operators of the `cadence` namespace, as the host kernels compute them."""
