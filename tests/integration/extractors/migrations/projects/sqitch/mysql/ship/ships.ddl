CREATE TABLE ships (id int, name text);
SET @sql = concat('CREATE TABLE ', @table, ' (a char(', @width, '))');
PREPARE made FROM @sql;
EXECUTE made;
source mysql/keys.sql;
DELIMITER //
CREATE PROCEDURE sink() BEGIN DELETE FROM ships; END //
