-- Every Markdown file and segment of sessions that is not ignored, whether or not it gave a page.
CREATE TABLE files (
    path TEXT PRIMARY KEY,
    stamp INTEGER,
    content_hash INTEGER NOT NULL,
    flaw_line INTEGER,
    flaw TEXT
) WITHOUT ROWID;

-- A result's snippet is read from the vault.
CREATE TABLE pages (
    id INTEGER PRIMARY KEY,
    path TEXT NOT NULL,
    -- What the page's path has beyond its file's. Only a session's has anything.
    part TEXT NOT NULL,
    project TEXT,
    status TEXT,
    date INTEGER NOT NULL,
    -- The note gives no zone, so `date` is its time as if in UTC.
    is_date_local INTEGER NOT NULL,
    length INTEGER NOT NULL,
    chunks INTEGER NOT NULL,
    -- History repeats a rule's words, which must not make them count as common.
    is_history INTEGER NOT NULL,
    -- What its vectors are known by, if it is to have any.
    text_hash INTEGER
);
CREATE INDEX pages_by_path ON pages (path);
CREATE INDEX pages_by_text ON pages (text_hash);

-- Apart from `pages`, which a search reads for every match.
CREATE TABLE details (
    page INTEGER PRIMARY KEY,
    title TEXT NOT NULL,
    aliases TEXT NOT NULL,
    properties TEXT NOT NULL
);

-- The terms of each page in their order, by which a search scores it, and what helps to cut its snippet.
CREATE TABLE texts (
    page INTEGER PRIMARY KEY,
    names TEXT NOT NULL,
    signposts TEXT NOT NULL,
    landmarks TEXT NOT NULL,
    body TEXT NOT NULL
);

CREATE TABLE links (
    page INTEGER NOT NULL,
    position INTEGER NOT NULL,
    target TEXT NOT NULL,
    field TEXT NOT NULL,
    line INTEGER NOT NULL,
    PRIMARY KEY (page, position)
) WITHOUT ROWID;

-- Terms arrive cut and stemmed, with a space between them.
CREATE VIRTUAL TABLE terms USING fts5 (
    names, headings, body,
    content = '', contentless_delete = 1, tokenize = "ascii tokenchars '+#^'"
);

CREATE TABLE summary (
    -- Of all stamps, so that an unchanged vault costs one comparison.
    stamp INTEGER,
    indexed_at INTEGER,
    pages INTEGER NOT NULL DEFAULT 0,
    mean_length REAL NOT NULL DEFAULT 0,
    -- Of all text hashes, so that one comparison says whether the vectors are behind.
    texts INTEGER NOT NULL DEFAULT 0
);
INSERT INTO summary DEFAULT VALUES;
