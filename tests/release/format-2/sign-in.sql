BEGIN TRANSACTION;
CREATE TABLE orchestrator_sign_in
    (name TEXT PRIMARY KEY, value TEXT NOT NULL, ends BIGINT NOT NULL);
INSERT INTO "orchestrator_sign_in" VALUES('passphrase 5d3a44fdafbe871e744781dddc60ee21f39ecc3b4f3d93b28fc6d05853a0838b','$argon2id$v=19$m=65536,t=3,p=4$qzN0bsgIlt0ha6Tg7pSbaA$bWtZSMzgWUeeKWhclSP3mbf4ZfohjQLZN+EU9eRWJgM',4611686018427387904);
COMMIT;
