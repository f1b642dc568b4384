--liquibase formatted sql
--changeset ana:0 context:prod
alter table shop add c0 int;
--changeset ana:1 context:test
alter table shop add c1 int;
--changeset ana:2 context:!test
alter table shop add c2 int;
--changeset ana:3 context:!prod
alter table shop add c3 int;
--changeset ana:4 contextFilter:"prod and eu"
alter table shop add c4 int;
--changeset ana:5 context:"prod and us"
alter table shop add c5 int;
--changeset ana:6 context:test,EU
alter table shop add c6 int;
--changeset ana:7 context:"not (test or us)"
alter table shop add c7 int;
--changeset ana:8 context:@prod
alter table shop add c8 int;
--changeset ana:9 context:@test
alter table shop add c9 int;
--changeset ana:10 labels:core
alter table shop add c10 int;
--changeset ana:11 labels:core,beta
alter table shop add c11 int;
--changeset ana:12 labels:other
alter table shop add c12 int;
--changeset ana:13 labels:"other, extra" context:prod
alter table shop add c13 int;
