from isoloom.pipeline.benchmark.sources import BUILT_IN
from support.doc_blocks import code, table


def topics():
    names = {}
    for name, built_in in BUILT_IN.items():
        names.setdefault(built_in.topic, []).append(name)
    return table(["Topic", "Scenarios"], [(code(topic), code(*each)) for topic, each in names.items()])
