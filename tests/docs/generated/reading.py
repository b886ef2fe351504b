from isoloom.datasets.reader import Clip, Dataset, Episode
from support.doc_strings import arguments, attributes, members


def conditions():
    return arguments(Dataset.episodes)


def clip_arguments():
    return arguments(Episode.clip)


def clip_fields():
    return attributes(Clip, ("Field", "Holds"))


def episode():
    return members(Episode, ("table", "rows", "maps", "moments", "segments", "family"))
