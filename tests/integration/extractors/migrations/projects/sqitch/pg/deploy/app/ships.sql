BEGIN;
CREATE TABLE app.ships (id int, name varchar(:width) DEFAULT :'Motto', note text DEFAULT ':width');
\ir ../../parts/keys.sql
CREATE TABLE :"table" (a int);
\i pg/parts/more.sql
COMMIT;
