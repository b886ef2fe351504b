-- What the audit must compare between shards. It grows with the dataset, so it lives on disk.
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
PRAGMA temp_store = FILE;
PRAGMA cache_size = -4096;

-- Other tables give a scenario, stratum and split as the number of their place.
CREATE TABLE places (place INTEGER PRIMARY KEY, scenario TEXT, stratum TEXT, split TEXT);
CREATE TABLE episodes (place INT, id INT, content INT);
CREATE TABLE segments (place INT, id INT, content INT, shape INT);
CREATE TABLE moments (place INT, id INT, content INT);
CREATE TABLE map_uses (place INT, map_id INT, PRIMARY KEY (map_id, place)) WITHOUT ROWID;
CREATE TABLE maps (
    map_id INT, environment TEXT, split TEXT, pooled INT, content INT, walkable INT,
    PRIMARY KEY (map_id, split, content)
) WITHOUT ROWID;
CREATE TABLE visits (map_id INT, cell INT, PRIMARY KEY (map_id, cell)) WITHOUT ROWID;
CREATE TABLE samples (scenario TEXT, stratum TEXT, rank INT, segment_id INT, unit TEXT, digest TEXT);
CREATE TABLE damage (file TEXT PRIMARY KEY, problem TEXT);
-- Another dataset's hashes, while the two are compared.
CREATE TABLE others (content INT);
