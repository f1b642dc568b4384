databaseChangeLog:
  - changeSet:
      id: common_types
      author: ana
      changes:
      - createTable:
          tableName: common_types
          columns:
          - column: {name: c0, type: "bigint"}
          - column: {name: c1, type: "BIGINT(20)"}
          - column: {name: c2, type: "int8"}
          - column: {name: c3, type: "int"}
          - column: {name: c4, type: "INT(11)"}
          - column: {name: c5, type: "integer"}
          - column: {name: c6, type: "smallint"}
          - column: {name: c7, type: "int2"}
          - column: {name: c8, type: "tinyint"}
          - column: {name: c9, type: "tinyint(1)"}
          - column: {name: c10, type: "decimal(21,2)"}
          - column: {name: c11, type: "decimal"}
          - column: {name: c12, type: "number(10, 3)"}
          - column: {name: c13, type: "numeric"}
          - column: {name: c14, type: "currency"}
          - column: {name: c15, type: "money"}
          - column: {name: c16, type: "float"}
          - column: {name: c17, type: "real"}
          - column: {name: c18, type: "double"}
          - column: {name: c19, type: "double precision"}
          - column: {name: c20, type: "float4"}
          - column: {name: c21, type: "boolean"}
          - column: {name: c22, type: "bool"}
          - column: {name: c23, type: "bit(3)"}
          - column: {name: c24, type: "char(3)"}
          - column: {name: c25, type: "character(4)"}
          - column: {name: c26, type: "nchar(5)"}
          - column: {name: c27, type: "varchar(50)"}
          - column: {name: c28, type: "VARCHAR(20 BYTE)"}
          - column: {name: c29, type: "varchar2(7)"}
          - column: {name: c30, type: "character varying(9)"}
          - column: {name: c31, type: "nvarchar(11)"}
          - column: {name: c32, type: "clob"}
          - column: {name: c33, type: "text"}
          - column: {name: c34, type: "longtext"}
          - column: {name: c35, type: "mediumtext"}
          - column: {name: c36, type: "tinytext"}
          - column: {name: c37, type: "nclob"}
          - column: {name: c38, type: "longvarchar"}
          - column: {name: c39, type: "blob"}
          - column: {name: c40, type: "longblob"}
          - column: {name: c41, type: "mediumblob"}
          - column: {name: c42, type: "binary(16)"}
          - column: {name: c43, type: "varbinary(32)"}
          - column: {name: c44, type: "date"}
          - column: {name: c45, type: "time"}
          - column: {name: c46, type: "time(3)"}
          - column: {name: c47, type: "datetime"}
          - column: {name: c48, type: "datetime(6)"}
          - column: {name: c49, type: "datetime2"}
          - column: {name: c50, type: "timestamp"}
          - column: {name: c51, type: "timestamp(3)"}
          - column: {name: c52, type: "uuid"}
          - column: {name: c53, type: "xml"}
          - column: {name: c54, type: "json"}
          - column: {name: c55, type: "java.sql.Types.VARCHAR(12)"}
          - column: {name: c56, type: "java.sql.Types.TIMESTAMP"}
          - column: {name: c57, type: "java.lang.Long"}
          - column: {name: c58, type: "java.util.Date"}
          - column: {name: c59, type: "java.util.UUID"}
          - column: {name: c60, type: "java.sql.Types.BLOB"}
  - changeSet:
      id: postgres_types
      author: ana
      dbms: postgresql
      changes:
      - createTable:
          tableName: postgres_types
          columns:
          - column: {name: c0, type: "serial"}
          - column: {name: c1, type: "bigserial"}
          - column: {name: c2, type: "smallserial"}
          - column: {name: c3, type: "timestamptz"}
          - column: {name: c4, type: "timestamp with time zone"}
          - column: {name: c5, type: "timestamp(3) with time zone"}
          - column: {name: c6, type: "TIMESTAMP WITHOUT TIME ZONE"}
          - column: {name: c7, type: "timestamp with timezone"}
          - column: {name: c8, type: "timetz"}
          - column: {name: c9, type: "time with time zone"}
          - column: {name: c10, type: "jsonb"}
          - column: {name: c11, type: "text[]"}
          - column: {name: c12, type: "int[]"}
          - column: {name: c13, type: "interval"}
          - column: {name: c14, type: "inet"}
          - column: {name: c15, type: "bytea"}
          - column: {name: c16, type: "varchar"}
          - column: {name: c17, type: "bit varying(5)"}
          - column: {name: c18, type: "float(10)"}
          - column: {name: c19, type: "int identity"}
          - column: {name: c20, type: "varchar(2147483647)"}
          - column: {name: c21, type: "java.sql.Types.TIMESTAMP_WITH_TIMEZONE"}
  - changeSet:
      id: mysql_types
      author: ana
      dbms: mysql,mariadb
      changes:
      - createTable:
          tableName: mysql_types
          columns:
          - column: {name: c0, type: "int unsigned"}
          - column: {name: c1, type: "bigint(20) unsigned"}
          - column: {name: c2, type: "mediumint(5)"}
          - column: {name: c3, type: "tinyint(3) unsigned"}
          - column: {name: c4, type: "double(8,2)"}
          - column: {name: c5, type: "decimal(6,2) unsigned"}
          - column: {name: c6, type: "enum('a','b')"}
          - column: {name: c7, type: "set('x','y','z')"}
          - column: {name: c8, type: "year"}
          - column: {name: c9, type: "varchar(10) character set latin1"}
          - column: {name: c10, type: "text character set latin1"}
          - column: {name: c11, type: "timestamp(6)"}
          - column: {name: c12, type: "numeric(4) unsigned"}
