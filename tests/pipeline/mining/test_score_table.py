import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from isoloom.datasets.reader import open_dataset
from isoloom.pipeline.mining import score_table
from isoloom.pipeline.mining.score_table import read_scores
from support.small_datasets import run_cli

ID = 2**62 + 1


@pytest.mark.parametrize(
    "text",
    [
        f"segment_id,score\n{ID},0.25\n7,1e-3",
        f'\ufeff"Segment ID", Score ,tick\r\n"{ID}", 0.25 ,\r\n\r\n7,0.001,\r\n,,\r\n  \r\n',
        f"Losses at step 9\n\nnote;score;segment_id\né;0,25;{ID}\n;0,001;7\n",
        f"\tsegment_id\tscore\n0\t{ID}\t.25\n1\t7\t0.001\n",
    ],
)
def test_a_csv_reads_the_same_however_it_was_saved(text, tmp_path):
    (path := tmp_path / "scores [1].csv").write_bytes(text.encode())
    table = read_scores(str(path))
    assert (table.segment_ids.tolist(), table.scores.tolist(), table.ticks) == ([ID, 7], [0.25, 0.001], None)


@pytest.mark.parametrize("kind", [pa.int64(), pa.uint64(), pa.string()])
def test_parquet_keeps_every_digit_of_an_id(kind, tmp_path):
    columns = {"segment_id": pa.array([ID]).cast(kind), "tick": [3.0], "score": np.float16([0.25])}
    pq.write_table(pa.table(columns), tmp_path / "scores")
    table = read_scores(str(tmp_path / "scores"))
    assert (table.segment_ids.tolist(), table.ticks.tolist(), table.scores.tolist()) == ([ID], [3], [0.25])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("segment_id,score\n{train},1\n12345,2", "1 of the 2 segment ids in"),
        ("segment_id,score\n4611686018427380000,2", "They look rounded"),
        ("segment_id,score\n4611686018427388928,2\n2305843009213694464,2\n37610069650830856,2", "They look rounded"),
        ("segment_id,score\n4.61169E+18,2", "'4.61169E+18', which is not a whole number. Write ids as integers"),
        ("segment_id,score\n{train},NaN", "1 scores that are empty, NaN or infinite, such as that of segment {train}"),
        ("segment_id,score\n{train},", "empty, NaN or infinite"),
        ("segment_id,score\n{train},inf", "empty, NaN or infinite"),
        ("segment_id,score\n{train},tensor(0.5)", "the score 'tensor(0.5)', which is not one number"),
        ("segment_id,score\n{train},1\n,2", "Row 2 of"),
        ("segment_id,score\n{train},1\n{train},2", "more than one score for segment {train}"),
        ("segment_id,tick,score\n{train},{tick},1\n{train},{tick},1", "more than one score for tick {tick} of"),
        ("segment_id,tick,score\n{train},9999.0,1", "which covers the ticks {tick} to"),
        ("segment_id,tick,score\n{train},{tick},1\n{train},,1", "has no tick"),
        ("id,loss\n1,2", "no column segment_id or score; it has id, loss"),
        ("segment_id,score,Score\n1,2,3", "two columns named score"),
        ("segment_id,score\n{train},0,5", "Expected 2 columns, got 3"),
        ("segment_id,score\n{test},1", "are of the test split, which mining never draws on"),
        ("segment_id,score", "has no rows"),
        ("", "no column segment_id"),
        ("s\0e\0g\0", "UTF-8"),
        ("PAR1 and no more", "cannot be read"),
        ({"segment_id": [float(ID)], "score": [1.0]}, "holds its segment_id as double"),
        ({"segment_id": [ID], "score": [[1.0, 2.0]]}, "add a column tick"),
        (None, "There is no file"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(data, tmp_path, content, message):
    train, test = (next(open_dataset(data).segments(split=split)) for split in ("train", "test"))
    names, path = {"train": train.segment_id, "test": test.segment_id, "tick": train.start_tick}, tmp_path / "scores"
    if isinstance(content, dict):
        pq.write_table(pa.table(content), path)
    elif content is not None:
        path.write_text(content.format(**names))
    refusal = run_cli("mine", data, "--scores", path, "--out", tmp_path / "mined.toml", status=2).stderr
    assert message.format(**names) in refusal and not (tmp_path / "mined.toml").exists()


def test_a_table_past_the_limit_is_refused(data, tmp_path, monkeypatch):
    monkeypatch.setattr(score_table, "MAX_ROWS", 1)
    pq.write_table(pa.table({"segment_id": [1, 2], "score": [1, 2]}), tmp_path / "scores")
    refusal = run_cli("mine", data, "--scores", tmp_path / "scores", "--out", tmp_path / "mined.toml", status=2).stderr
    assert "2 rows; the limit is 1" in refusal
