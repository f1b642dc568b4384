CREATE VIEW names AS SELECT id FROM app.ships;
