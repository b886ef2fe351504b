import pyarrow as pa
import pytest

from isoloom.datasets.backfill import store_frames
from isoloom.datasets.reader import DamagedFileError, open_dataset
from isoloom.datasets.storage.outputs import Outputs, stages
from isoloom.datasets.storage.parquet import parquet_bytes
from support.painted_datasets import painted_dataset


@pytest.fixture
def dataset(tmp_path):
    return painted_dataset(tmp_path, frames="on-demand")


def write_all(dataset, version="1"):
    outputs = Outputs(dataset.store, "corpora/v1.2", version)
    outputs.write(None, {"about.json": b"{}"}, {"whole": True})
    for shard in dataset.shards:
        outputs.write(
            shard, {f"steps/{shard.name}.parquet": parquet_bytes(pa.table({"n": range(9)}), 4)}, {"of": shard.name}
        )
    return outputs


def test_a_part_reads_back_by_row_group(dataset):
    shard = dataset.shards[0]
    part = write_all(dataset).open(shard)
    assert part.details == {"of": shard.name}
    assert part.parquet(f"steps/{shard.name}.parquet").read(groups=[1, 2])["n"].to_pylist() == [4, 5, 6, 7, 8]
    assert stages(dataset.store) == ["corpora/v1.2"]


def test_a_part_is_out_of_date_when_its_shard_or_its_stage_changes(dataset):
    outputs = write_all(dataset)
    store_frames(dataset.shards[1])
    shards = open_dataset(dataset.store).shards
    assert outputs.missing(shards) == [shards[1]]
    assert Outputs(dataset.store, outputs.stage, "2").missing(shards) == list(shards)


def test_pruning_leaves_only_the_wanted_parts(dataset):
    write_all(dataset, "0")
    outputs, kept = write_all(dataset), dataset.shards[0]
    dataset.store.write(f"{outputs.stage}/steps/killed-0123456789-00000000-16.parquet", b"half")
    dataset.store.write(f"{outputs.stage}/statistics.json", b"mine")
    outputs.prune([kept])
    assert list(dataset.store.list("corpora")) == [
        f"{outputs.stage}/{key}" for key in ("about.json", f"steps/{kept.name}.parquet")
    ]
    assert len(outputs.record_keys()) == 2
    assert dataset.store.list("_meta/strays") == {f"_meta/strays/{outputs.stage}/statistics.json": 4}


def test_a_damaged_part_is_never_read_and_details_outlive_one_record(dataset):
    outputs = write_all(dataset)
    dataset.store.write(f"{outputs.stage}/about.json", b"[]")
    with pytest.raises(DamagedFileError, match=r"about\.json"):
        outputs.open(None).read("about.json")
    assert outputs.any_details() == {"whole": True}

    dataset.store.write(outputs.record_key(None), b"{}")
    assert outputs.any_details() == {"of": dataset.shards[0].name}
