CREATE TABLE berths (ship int REFERENCES app.ships);
CREATE INDEX CONCURRENTLY ON berths (ship)
