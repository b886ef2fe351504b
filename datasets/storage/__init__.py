"""How a dataset lies in a folder or a bucket: files, checksums, schemas, commits and the manifest."""
