--liquibase formatted sql
drop table ships;
--property name:hull value:hull_kind
--changeset ana:1 runOnChange:true
--comment: No semicolon at the end
create table boats (id int, ${hull} varchar(9), hull int)
--rollback drop table boats;

--changeset ana:2 dbms:postgresql
alter table boats drop column hull;
--changeset ana:3 dbms:h2
alter table boats add column hull int;
--changeset ana:4 dbms:!postgresql,!h2
alter table boats add column keel int; -- A comment at the end

-- changeset "Ana B":slash endDelimiter:/
create table halves (a int default (4/2))
/
alter table halves add b int
/
--changeset ana:go
alter table halves add c int
GO
alter table halves add d int;
/* liquibase rollback
drop table halves;
*/
--changeset ana:ignored ignore:true
drop table boats;
--changeset ana:lines
--ignoreLines:start
drop table boats;
--ignoreLines:end
--ignoreLines:1
drop table boats;
alter table boats add mast int;
--changeset ana:fails failOnError:false
alter table boats add half_done int;
alter table nothing add a int;
--changeset ana:function dbms:postgresql splitStatements:false stripComments:false
create function one() returns int language plpgsql as $$ begin return 1; end $$;
--changeset ana:concurrently dbms:postgresql runInTransaction:false
create index concurrently ix_boats on boats (id);
--changeset ana:path dbms:postgresql
create schema aside;
set search_path to aside;
create table in_aside (a int);
--changeset ana:after-path dbms:postgresql
create table after_path (a int);
alter table in_aside add b int;
--changeset ana:trigger dbms:mysql,mariadb endDelimiter://
create trigger t before insert on boats for each row begin set new.id = 1; set new.mast = 2; end//
alter table boats add after_trigger int//
--changeset ana:hash dbms:mysql,mariadb endDelimiter:#
create procedure two() begin select 1; select 2; end
#
alter table boats add after_hash int
#
--changeset ana:checks-off dbms:mysql,mariadb
set foreign_key_checks = 0;
--changeset ana:dangling dbms:mysql,mariadb
create table dangling (a int, constraint fk_dangling foreign key (a) references later (a));
--changeset ana:holds
--preconditions onFail:MARK_RAN onError:HALT
--precondition-sql-check expectedResult:3 select count(*) from ships
--precondition-table-exists table:boats
alter table boats add held int;
--changeset ana:does-not-hold
--preconditions onFail:CONTINUE
--precondition-sql-check expectedResult:'Ada' select name from ships where id = 2;
drop table boats;
--changeset ana:errs
--preconditions onFail:MARK_RAN onError:MARK_RAN
--precondition-sql-check expectedResult:0 select count(*) from nothing
drop table boats;
--changeset ana:warns
--preconditions onFail:WARN
--precondition-view-exists view:nothing
alter table boats add warned int;
--changeset ana:boolean dbms:postgresql
--preconditions onFail:MARK_RAN
--precondition-sql-check expectedResult:t select true
alter table boats add truth int;
--changeset ana:order runOrder:first
alter table boats add not_first int;
