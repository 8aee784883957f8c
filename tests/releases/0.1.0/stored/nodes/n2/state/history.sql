BEGIN TRANSACTION;
CREATE TABLE counters (device TEXT, name TEXT, value INTEGER, PRIMARY KEY (device, name)) WITHOUT ROWID;
CREATE TABLE devices (id TEXT PRIMARY KEY, label TEXT, day INTEGER, time INTEGER, boot TEXT);
INSERT INTO "devices" VALUES('cpu:n2:AMD EPYC','cpu',20816,1798572412,'');
CREATE TABLE facts (device TEXT, name TEXT, value TEXT, PRIMARY KEY (device, name)) WITHOUT ROWID;
INSERT INTO "facts" VALUES('cpu:n2:AMD EPYC','model','AMD EPYC');
CREATE TABLE figures (day INTEGER, device TEXT, name TEXT, workload TEXT, driver TEXT, limits TEXT,
    time INTEGER, count INTEGER, sum REAL, UNIQUE (day, device, name, workload, driver, limits));
CREATE TABLE findings (day INTEGER, kind TEXT, subject TEXT, time INTEGER, count INTEGER, job INTEGER, text TEXT,
    UNIQUE (day, kind, subject));
INSERT INTO "findings" VALUES(20816,'fault gemm','cpu',1798572412,1,3,'wrong result: products 46 and 48 of the same inputs differ (drill)');
CREATE TABLE jobs (day INTEGER, user TEXT, count INTEGER, failed INTEGER, UNIQUE (day, user));
INSERT INTO "jobs" VALUES(20816,'nobody',1,0);
CREATE TABLE kernel_log (day INTEGER, kind TEXT, subject TEXT, time INTEGER, count INTEGER, job INTEGER, text TEXT,
    UNIQUE (day, kind, subject));
CREATE TABLE marks (name TEXT PRIMARY KEY, value INTEGER);
INSERT INTO "marks" VALUES('pruned',499603);
INSERT INTO "marks" VALUES('published',1798572412);
CREATE TABLE rises (day INTEGER, device TEXT, name TEXT, count INTEGER, UNIQUE (day, device, name));
CREATE TABLE streaks (name TEXT PRIMARY KEY, count INTEGER, time INTEGER, summary TEXT);
COMMIT;
PRAGMA user_version = 1;
