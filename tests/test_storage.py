import pandas as pd

from cohortatlas.storage import load, save


def test_a_frame_without_columns_keeps_its_rows(tmp_path):
    save([pd.DataFrame(index=range(5))], tmp_path)
    [frame] = load(list[pd.DataFrame], tmp_path)
    assert frame.shape == (5, 0)
    assert frame.index.tolist() == list(range(5))


def test_a_large_frame_is_read_in_parts_as_it_was_written(tmp_path, monkeypatch):
    monkeypatch.setattr("cohortatlas.storage.LARGE_CELLS", 1)
    frame = pd.DataFrame({f"x{n}": [n, n / 2, None] for n in range(40)})
    frame = frame.assign(kind=pd.Categorical(list("aba"), list("ba"), ordered=True), n=[1, 2, 3])
    repeated = pd.MultiIndex.from_arrays([[0, 0, 1], [2.5, 2.5, 1]], names=["row", "time"])
    frames = [frame, frame.set_axis(repeated), frame.set_axis(repeated)[[]]]
    save(frames, tmp_path)
    for read, written in zip(load(list[pd.DataFrame], tmp_path), frames, strict=True):
        pd.testing.assert_frame_equal(read, written, check_column_type=not written.empty)
