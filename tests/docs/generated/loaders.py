from isoloom.datasets.loaders import ClipDataset, Loader, RendererDataset, SimulatorDataset
from isoloom.datasets.reading.extras import Extras
from support.doc_strings import arguments, attributes, signature


def clip_arguments():
    return arguments(ClipDataset)


def extras():
    return attributes(Extras, ("Option", "Adds"))


def corpus_datasets():
    return "\n".join(f"- `{signature(each)}`" for each in (SimulatorDataset, RendererDataset))


def loader_arguments():
    return arguments(Loader)
