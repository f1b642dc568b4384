CREATE TABLE invoices (id bigint PRIMARY KEY, payer text NOT NULL, amount numeric(10,2) CHECK (amount > 0));
CREATE VIEW debtors AS SELECT payer, sum(amount) AS owed FROM invoices GROUP BY payer;
CREATE ROLE clerks;
CREATE ROLE noor LOGIN IN ROLE clerks;
GRANT SELECT ON debtors TO clerks;
GRANT UPDATE (payer) ON invoices TO noor;
