create table notes (a varchar(${size}));
insert into notes values ('a;b')
