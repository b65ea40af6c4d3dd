-- A survey of format 1, with scripted ratings. The second rater has one page left.
BEGIN TRANSACTION;
CREATE TABLE items (id INTEGER PRIMARY KEY, content TEXT NOT NULL);
INSERT INTO "items" VALUES(0,'{"name": "2", "history": [["user", "Τι νέα;"]], "reference": "ΑΛΗΘΙΝΗ Τι νέα;", "replies": {"old": "ΠΡΩΤΗ β", "true replies": "ΑΛΗΘΙΝΗ Τι νέα;"}}');
INSERT INTO "items" VALUES(1,'{"name": "1", "history": [["user", "Γεια;"]], "reference": "ΑΛΗΘΙΝΗ Γεια;", "replies": {"old": "ΠΡΩΤΗ α", "true replies": "ΑΛΗΘΙΝΗ Γεια;"}}');
CREATE TABLE pages (
    id TEXT PRIMARY KEY, rater INTEGER NOT NULL REFERENCES raters, number INTEGER NOT NULL,
    task INTEGER REFERENCES tasks, item INTEGER NOT NULL REFERENCES items, shown TEXT NOT NULL, expected TEXT,
    opened INTEGER, comment TEXT NOT NULL DEFAULT '', UNIQUE (rater, number)
);
INSERT INTO "pages" VALUES('cf4a8c0cca59691e04941c0b',1,1,0,0,'[null, "old", "true replies"]','3',NULL,'Εντάξει');
INSERT INTO "pages" VALUES('0e2e2f34e5d80d46f30b2435',1,2,1,1,'["old", "true replies"]',NULL,NULL,'Εντάξει');
INSERT INTO "pages" VALUES('5bfde4b4cde563d659087235',2,1,0,0,'["old", "true replies"]',NULL,NULL,'');
INSERT INTO "pages" VALUES('c4b8c746475b33e913ca7418',2,2,1,1,'["old", null, "true replies"]','5',1799181263,'');
CREATE TABLE raters (
    id INTEGER PRIMARY KEY, token_hash TEXT UNIQUE, age TEXT, model TEXT UNIQUE, failed INTEGER NOT NULL DEFAULT 0
);
INSERT INTO "raters" VALUES(1,'e615940ba79307956c80264712f70b0059dd9eacb2ef66a44bd1f79c54dec05d','25–34',NULL,0);
INSERT INTO "raters" VALUES(2,'3ba3f5f43b92602683c19aee62a20342b084dd5971ddd33808d81a328879a547',NULL,NULL,0);
CREATE TABLE ratings (
    page TEXT NOT NULL REFERENCES pages, system TEXT NOT NULL, against TEXT NOT NULL, criterion TEXT NOT NULL,
    score REAL NOT NULL, PRIMARY KEY (page, system, criterion)
);
INSERT INTO "ratings" VALUES('cf4a8c0cca59691e04941c0b','old','','fluency',3.0);
INSERT INTO "ratings" VALUES('cf4a8c0cca59691e04941c0b','true replies','','fluency',5.0);
INSERT INTO "ratings" VALUES('0e2e2f34e5d80d46f30b2435','old','','fluency',3.0);
INSERT INTO "ratings" VALUES('0e2e2f34e5d80d46f30b2435','true replies','','fluency',5.0);
INSERT INTO "ratings" VALUES('5bfde4b4cde563d659087235','old','','fluency',3.0);
INSERT INTO "ratings" VALUES('5bfde4b4cde563d659087235','true replies','','fluency',5.0);
CREATE TABLE survey (link TEXT NOT NULL, design TEXT NOT NULL);
INSERT INTO "survey" VALUES('e47061f7bcf98825','{"form": "scales", "criteria": ["fluency"], "scale": 5, "pages": 2, "overlap": 3, "checks": 1, "age": true, "language": "el"}');
CREATE TABLE tasks (id INTEGER PRIMARY KEY, item INTEGER NOT NULL REFERENCES items, systems TEXT NOT NULL);
INSERT INTO "tasks" VALUES(0,0,'["old", "true replies"]');
INSERT INTO "tasks" VALUES(1,1,'["old", "true replies"]');
COMMIT;
PRAGMA user_version = 1;
