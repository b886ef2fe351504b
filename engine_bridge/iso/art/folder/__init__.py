"""Art packs as people edit them: a folder of PNG sheets and an index."""
