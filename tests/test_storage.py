import pandas as pd

from cohortatlas.storage import load, save


def test_a_frame_without_columns_keeps_its_rows(tmp_path):
    save([pd.DataFrame(index=range(5))], tmp_path)
    [frame] = load(list[pd.DataFrame], tmp_path)
    assert frame.shape == (5, 0)
    assert frame.index.tolist() == list(range(5))
