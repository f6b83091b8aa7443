PRAGMA journal_mode = WAL;

-- It needs no unique key: the positions alone keep a record from being stored twice.
CREATE TABLE IF NOT EXISTS records (topic TEXT, partition INTEGER, offset INTEGER, value BLOB);

-- The generation of each partition's latest owner, and where reading goes on. The position is null
-- until the partition's first record is stored.
CREATE TABLE IF NOT EXISTS positions (
    topic TEXT,
    partition INTEGER,
    generation INTEGER,
    offset INTEGER,
    leader_epoch INTEGER,
    topic_id BLOB,
    PRIMARY KEY (topic, partition)
);
