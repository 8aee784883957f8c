PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE counters (device TEXT, name TEXT, value INTEGER, PRIMARY KEY (device, name)) WITHOUT ROWID;
INSERT INTO "counters" VALUES('GPU-n1','ecc_corrected',9);
INSERT INTO "counters" VALUES('GPU-n1','remap_failed',0);
CREATE TABLE devices (id TEXT PRIMARY KEY, label TEXT, day INTEGER, time INTEGER, boot TEXT);
INSERT INTO "devices" VALUES('GPU-n1','gpu0',20717,1790000060,'b1');
CREATE TABLE facts (device TEXT, name TEXT, value TEXT, PRIMARY KEY (device, name)) WITHOUT ROWID;
INSERT INTO "facts" VALUES('GPU-n1','bus_id','0000:1b:00.0');
INSERT INTO "facts" VALUES('GPU-n1','driver','580.65');
INSERT INTO "facts" VALUES('GPU-n1','model','H100');
INSERT INTO "facts" VALUES('GPU-n1','serial','165432');
INSERT INTO "facts" VALUES('GPU-n1','vbios','96.00.74');
CREATE TABLE figures (day INTEGER, device TEXT, name TEXT, workload TEXT, driver TEXT, limits TEXT,
    time INTEGER, count INTEGER, sum REAL, UNIQUE (day, device, name, workload, driver, limits));
INSERT INTO "figures" VALUES(20717,'GPU-n1','gemm','','580.65','',1790000004,5,3580.0);
CREATE TABLE findings (day INTEGER, kind TEXT, subject TEXT, time INTEGER, count INTEGER, job INTEGER, text TEXT,
    UNIQUE (day, kind, subject));
INSERT INTO "findings" VALUES(20717,'fault kernel-log','gpu0',1790000060,1,7,'Xid 79, fell off the bus');
INSERT INTO "findings" VALUES(20717,'inconclusive gpu','gpu0',1790000060,1,7,'not fully read');
CREATE TABLE jobs (day INTEGER, user TEXT, count INTEGER, failed INTEGER, UNIQUE (day, user));
INSERT INTO "jobs" VALUES(20717,'ann',1,1);
CREATE TABLE kernel_log (day INTEGER, kind TEXT, subject TEXT, time INTEGER, count INTEGER, job INTEGER, text TEXT,
    UNIQUE (day, kind, subject));
INSERT INTO "kernel_log" VALUES(20717,'xid79','0000:1b:00',1790000060,1,7,'fell off the bus');
CREATE TABLE marks (name TEXT PRIMARY KEY, value INTEGER);
INSERT INTO "marks" VALUES('pruned',497222);
INSERT INTO "marks" VALUES('published',1790000060);
CREATE TABLE rises (day INTEGER, device TEXT, name TEXT, count INTEGER, UNIQUE (day, device, name));
INSERT INTO "rises" VALUES(20717,'GPU-n1','ecc_corrected',9);
CREATE TABLE streaks (name TEXT PRIMARY KEY, count INTEGER, time INTEGER, summary TEXT);
INSERT INTO "streaks" VALUES('gpu',1,1790000060,'not fully read');
COMMIT;
