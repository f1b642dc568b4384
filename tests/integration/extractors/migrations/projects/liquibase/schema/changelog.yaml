databaseChangeLog:
  - changeSet:
      id: 1
      author: ana
      changes:
        - createTable:
            tableName: docks
            columns:
              - column: &id
                  name: id
                  type: int
                  constraints: {primaryKey: yes}
              - column: {name: open, type: boolean, defaultValueBoolean: no}
              - column: {name: depth, type: "decimal(4,2)", defaultValue: 1.50}
              - column: {name: code, type: varchar(5), defaultValue: "007", remarks: null}
        - createTable:
            tableName: cranes
            columns:
              - column: *id
              - column: {name: dock, type: int, constraints: {references: docks(id), foreignKeyName: fk_dock}}
        - sql:
            sql: |
              create table by_hand (a int);
              create view ${database.typeName}_docks as select id from ${database.defaultSchemaName}.docks
  - changeSet:
      id: 2
      author: ana
      preConditions:
        onFail: MARK_RAN
        not:
          columnExists: {tableName: docks, columnName: depth}
      changes:
        - dropTable: {tableName: by_hand}
  - changeSet:
      id: 3
      author: ana
      changes:
        - sql: update DATABASECHANGELOG set MD5SUM = null where ID = 'none'
      rollback: drop table docks
