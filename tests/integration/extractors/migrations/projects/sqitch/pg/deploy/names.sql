ALTER VIEW names RENAME TO old_names;
CREATE VIEW names AS SELECT name FROM app.ships;
