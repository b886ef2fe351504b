"""What `isoloom scenario` does for an author: a starting file, checks, previews and the gallery."""
