CREATE TABLE parcels (id BIGINT, recipient STRING)
WITH ('connector' = 'kafka', 'topic' = 'parcels', 'properties.bootstrap.servers' = 'broker.acme.io:9092');
CREATE TABLE notices (recipient STRING)
WITH ('connector' = 'kafka', 'topic' = 'notices', 'properties.bootstrap.servers' = 'broker.acme.io:9092');
INSERT INTO notices SELECT lower(recipient) FROM parcels WHERE id > 0;
