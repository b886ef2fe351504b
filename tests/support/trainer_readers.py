"""Reads a split with a trainer's own loader, in the Python that has it: `python trainer_readers.py FORMAT SPLIT OUT`.

It saves each view's segment id, player, ticks, frames and actions.
"""

import json
import pickle
import sys
import tarfile
from pathlib import Path

import torch


def lerobot(split):
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    dataset = LeRobotDataset("local/clips", root=split, return_uint8=True)
    assert dataset.meta.stats["observation.images.view"]["mean"].shape == (3, 1, 1)
    steps = torch.utils.data.default_collate([dataset[at] for at in range(len(dataset))])
    for episode in dataset.meta.episodes:
        own = {name: each[episode["dataset_from_index"] : episode["dataset_to_index"]] for name, each in steps.items()}
        assert own["episode_index"].unique().tolist() == [episode["episode_index"]]
        yield own | {"frames": own["observation.images.view"], "caption": own["task"][0], "reward": own["next.reward"]}


def stable_worldmodel(split):
    from stable_worldmodel.data import load_dataset

    dataset = load_dataset(str(split), video_keys=["pixels"], num_steps=2, cache_dir=split.parent.parent / "cache")
    assert dataset[0]["pixels"].shape[0] == 2
    for number in range(len(dataset.lengths)):
        episode = dataset.load_episode(number)
        yield episode | {"frames": episode["pixels"]}


def mira(split):
    from mira.data import KeyVocab, RocketScienceDataset

    export = json.loads((split.parent / "export.json").read_text())
    dataset = RocketScienceDataset.from_local(split, vocab=KeyVocab(tuple(export["key_names"]), on_unknown="error"))
    settings = export["settings"]
    for clip in dataset.iter_clips(settings["length"], export["tick_rate"] // settings["skip"]):
        with tarfile.open(split / dataset.matches[clip.match_id].shard) as tar:
            views = json.load(tar.extractfile(f"{clip.match_id}_c00000.meta.json"))["perspectives"]
        for facts, player, frames, keys in zip(views, clip.player_ids, clip.frames, clip.actions, strict=True):
            labels = {"segment_id": [int(facts["segment_id"])], "player": [player], "tick": facts["ticks"]}
            yield {**labels, "frames": frames, "keys": keys, "caption": facts["caption"]}


if __name__ == "__main__":
    views = globals()[sys.argv[1].replace("-", "_")](Path(sys.argv[2]))
    plain = [{name: each.tolist() if torch.is_tensor(each) else each for name, each in view.items()} for view in views]
    Path(sys.argv[3]).write_bytes(pickle.dumps(plain))
