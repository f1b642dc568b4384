alter table shop add ten int;
