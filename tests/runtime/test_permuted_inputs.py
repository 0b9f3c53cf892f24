import numpy as np

from support.sequences import document, loaded, op


def test_repeated_calls_reorder_each_channels_last_input():
    """The second and third calls take the compiled shortcut, and the last one's strides rule it out."""
    inputs = {"x": {"dtype": "int16", "shape": [2, 3, 4, 5], "dim_order": "channels_last"}}
    method = loaded(document([op("aten::neg.out", "y", self="x")], inputs, ["y"])).load_method()
    arrays = np.random.default_rng(0).integers(-999, 999, (4, 2, 3, 4, 5), np.int16)
    for x in (*arrays[:3], np.asfortranarray(arrays[3])):
        np.testing.assert_array_equal(method.execute([x])[0], -x)
