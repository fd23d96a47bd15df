-- A page whose passages are all here, by the hash of its text.
CREATE TABLE pages (hash INTEGER PRIMARY KEY);

-- Where each passage stands. A search reads the whole table, so the tokens are kept apart.
CREATE TABLE places (
    page INTEGER NOT NULL,
    start INTEGER NOT NULL,
    end INTEGER NOT NULL,
    passage INTEGER NOT NULL,
    gist BLOB NOT NULL,
    PRIMARY KEY (page, start)
) WITHOUT ROWID;

-- By the hash of its words, so that an edit costs only the passages that it has changed.
CREATE TABLE passages (
    hash INTEGER NOT NULL UNIQUE,
    gist BLOB NOT NULL,
    tokens BLOB NOT NULL
);

-- Whole vectors, by the hash of a rule's topic and words. Empty if the model knows none of them.
CREATE TABLE rules (hash INTEGER PRIMARY KEY, vector BLOB NOT NULL);

-- The index's sum of all texts, when each of them last had its vectors.
CREATE TABLE summary (texts INTEGER);
INSERT INTO summary DEFAULT VALUES;
