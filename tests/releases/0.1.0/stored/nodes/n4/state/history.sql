BEGIN TRANSACTION;
CREATE TABLE counters (device TEXT, name TEXT, value INTEGER, PRIMARY KEY (device, name)) WITHOUT ROWID;
CREATE TABLE devices (id TEXT PRIMARY KEY, label TEXT, day INTEGER, time INTEGER, boot TEXT);
CREATE TABLE facts (device TEXT, name TEXT, value TEXT, PRIMARY KEY (device, name)) WITHOUT ROWID;
CREATE TABLE figures (day INTEGER, device TEXT, name TEXT, workload TEXT, driver TEXT, limits TEXT,
    time INTEGER, count INTEGER, sum REAL, UNIQUE (day, device, name, workload, driver, limits));
CREATE TABLE findings (day INTEGER, kind TEXT, subject TEXT, time INTEGER, count INTEGER, job INTEGER, text TEXT,
    UNIQUE (day, kind, subject));
INSERT INTO "findings" VALUES(20816,'fault kernel-log','',1798572411,1,2,'Xid 79, fell off the bus at 0000:31:00');
CREATE TABLE jobs (day INTEGER, user TEXT, count INTEGER, failed INTEGER, UNIQUE (day, user));
CREATE TABLE kernel_log (day INTEGER, kind TEXT, subject TEXT, time INTEGER, count INTEGER, job INTEGER, text TEXT,
    UNIQUE (day, kind, subject));
INSERT INTO "kernel_log" VALUES(20816,'xid79','0000:31:00',1798572411,1,2,'fell off the bus');
CREATE TABLE marks (name TEXT PRIMARY KEY, value INTEGER);
INSERT INTO "marks" VALUES('pruned',499603);
INSERT INTO "marks" VALUES('published',1798572411);
CREATE TABLE rises (day INTEGER, device TEXT, name TEXT, count INTEGER, UNIQUE (day, device, name));
CREATE TABLE streaks (name TEXT PRIMARY KEY, count INTEGER, time INTEGER, summary TEXT);
COMMIT;
PRAGMA user_version = 1;
