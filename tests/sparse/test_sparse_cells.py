import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from mmuda_plugin.sparse import unique_cells

values = st.integers(-3, 3) | st.integers(-100_000, 100_000)


@given(arrays(np.int32, st.tuples(st.integers(1, 80), st.just(3)), elements=values))
def test_unique_cells_matches_numpy(coords):
    _, first, inverse = np.unique(coords, axis=0, return_index=True, return_inverse=True)
    found = unique_cells(coords)
    assert found[0].tolist() == first.tolist()
    assert found[1].tolist() == inverse.ravel().tolist()
