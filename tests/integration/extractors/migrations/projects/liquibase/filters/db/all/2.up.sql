alter table shop add two int;
