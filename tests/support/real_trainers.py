"""Users' training scripts. Each rank writes the batches of each pass: python real_trainers.py TRAINER DATA OUT ..."""

import json
import os
import sys
from pathlib import Path

import torch

from isoloom.datasets.loaders import ClipDataset, Loader

EPOCHS = 2


def loaders(data, **options):
    return [Loader(ClipDataset(data, 8, frames=False, split=split), 3, **options) for split in ("train", "test")]


def write(out, passes):
    rank = torch.distributed.get_rank() if torch.distributed.is_initialized() else 0
    Path(out, f"{rank}.json").write_text(json.dumps(passes))


def plain_loop(train, val, model, out, backward=torch.Tensor.backward):
    passes = {"train": [], "val": []}
    for _ in range(EPOCHS):
        passes["train"].append([])
        for batch in train:
            backward(model(torch.ones(1)).sum())  # It waits for the other rank, so unequal steps would hang.
            passes["train"][-1].append(batch["segment_id"].tolist())
        assert len(passes["train"][-1]) == len(train)
        next(iter(val))
        passes["val"].append([batch["segment_id"].tolist() for batch in val])
    write(out, passes)


def with_torchrun(data, out):
    train, val = loaders(data)
    torch.distributed.init_process_group("gloo")
    plain_loop(train, val, torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1)), out)
    torch.distributed.destroy_process_group()


def with_accelerate(data, out, how):
    import accelerate

    early = loaders(data)

    def run():
        accelerator = accelerate.Accelerator(cpu=True)
        train, val = accelerator.prepare(*early) if how != "bare" else early
        plain_loop(train, val, accelerator.prepare(torch.nn.Linear(1, 1)), out, accelerator.backward)
        accelerator.end_training()

    if how == "notebook":
        accelerate.notebook_launcher(run, num_processes=2, use_port=os.environ["MASTER_PORT"])
    else:
        run()


if sys.argv[1:2] == ["lightning"]:
    import lightning

    class Recorder(lightning.LightningModule):
        def __init__(self, data, out):
            super().__init__()
            self.weight, self.data, self.out = torch.nn.Parameter(torch.ones(1)), data, out
            self.passes = {"train": [], "val": []}

        def train_dataloader(self):
            return loaders(self.data)[0]

        def val_dataloader(self):
            return loaders(self.data)[1]

        def training_step(self, batch, index):
            if not index or not self.passes["train"]:
                self.passes["train"].append([])
            self.passes["train"][-1].append(batch["segment_id"].tolist())
            return self.weight.sum()

        def validation_step(self, batch, index):
            if not self.trainer.sanity_checking:
                self.passes["val"] += [] if index else [[]]
                self.passes["val"][-1].append(batch["segment_id"].tolist())

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

        def on_train_end(self):
            write(self.out, self.passes)


def with_lightning(data, out, settings):
    settings = json.loads(settings)
    early, checkpoint = settings.pop("early", None), settings.pop("checkpoint", None)
    saving = lightning.pytorch.callbacks.ModelCheckpoint(out, "{step}", every_n_train_steps=1, save_top_k=-1)
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False, "callbacks": saving}
    trainer = lightning.Trainer(
        accelerator="cpu", devices=2, max_epochs=EPOCHS, num_sanity_val_steps=1, **quiet, **settings
    )
    made = [] if early is None else loaders(data, **early)
    for loader in made:
        next(iter(loader))  # A look at a batch, before there are ranks.
    trainer.fit(Recorder(data, out), *made, ckpt_path=checkpoint)


if __name__ == "__main__":
    globals()[f"with_{sys.argv[1]}"](*sys.argv[2:])
