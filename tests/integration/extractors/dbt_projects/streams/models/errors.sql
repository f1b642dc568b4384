SELECT * FROM ana__requests WHERE code >= 500
